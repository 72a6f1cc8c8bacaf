package manifests

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// depot is a depot or lakehouse resource. Its forms nest the same keys in many ways, so they are read as one flat mapping.
type depot struct {
	value
	// kinds holds its types and the names of its blocks, in lower case.
	kinds   []string
	secrets []value
}

var depotName = regexp.MustCompile(`^dataos://([^?:/]*)([^?]*)`)

var depotBlocks = []string{
	"spec", "depot", "lakehouse", "iceberg", "storage", "metastore", "jdbc", "mssql", "sqlserver", "params", "s3", "abfss", "wasbs", "gcs",
}

// depot resolves a dataos:// address, or returns nil.
func (n *nilus) depot(address value) *depot {
	m := depotName.FindStringSubmatch(n.text(address))
	name := m[1]
	if dataset := strings.Trim(m[2], ":/"); dataset != "" {
		n.noteUnused(address, "only the depot counts, not "+dataset+"; the options name the tables")
	}
	resource, found := n.resource(name, "depot", "lakehouse")
	if !found {
		n.fault(address.Node, fmt.Sprintf("no depot or lakehouse is named %q", name),
			"add its resource to the file, name its file with --with, or use --source or --warehouse")
		return nil
	}
	flat := n.newDraft(resource)
	d := &depot{value: value{resource.key, flat.Node}}
	var flatten func(value)
	flatten = func(v value) {
		for _, entry := range n.entries(v, 0) {
			switch key, v := bare(entry[0].Value), (value{entry[0].Value, entry[1]}); {
			case slices.Contains(depotBlocks, key) && v.Kind == yaml.MappingNode:
				d.kinds = append(d.kinds, key)
				flatten(v)
			case key == "type" || key == "storagetype" || key == "subprotocol" || key == "metastoretype":
				d.kinds = append(d.kinds, strings.ToLower(n.text(v)))
			case key == "secrets" || key == "connectionsecret":
				d.secrets = append(d.secrets, v)
			case key == "description": // It may stand at several levels.
				n.noteUnused(v, forPeople)
			default:
				flat.Content = append(flat.Content, entry[:]...)
			}
		}
	}
	flatten(resource)
	return d
}

func (d *depot) is(kinds ...string) bool {
	return slices.ContainsFunc(d.kinds, func(kind string) bool { return slices.Contains(kinds, kind) })
}

func (d *depot) endpointProperty() string {
	switch {
	case d.is("s3"):
		return "s3.endpoint"
	case d.is("gcs"):
		return "gcs.service.host"
	}
	return "adls.endpoint"
}

// readDepot reads a depot's keys, and those of the secret that fits its use.
func (n *nilus) readDepot(d *depot, known fields, writes bool) {
	for key, read := range n.envelope() {
		known[key] = read
	}
	n.ignore(known, forPlatform, "external", "source", "compute", "runasuser", "runasapikey", "replicas", "resources", "queryengine")
	n.mappingBy(d.value, known, bare)
	for _, secret := range n.secretsFor(d.secrets, writes) {
		if read := known[bare(secret.key)]; read != nil {
			read(secret)
		} else {
			n.noteUnused(secret, "the connection does not need it")
		}
	}
}

// debeziumScheme starts a direct address that is for CDC.
const debeziumScheme = "debezium+"

func (n *nilus) connect(address value) {
	if !strings.HasPrefix(n.scalar(address), "dataos://") {
		n.server.source.set("address", address, n.withVariables(strings.TrimPrefix(n.scalar(address), debeziumScheme), true))
		return
	}
	d := n.depot(address)
	if d == nil {
		n.server.host = address // One slip is one fault.
		return
	}
	if !d.is("sqlserver", "mssql") {
		n.fault(d.Node, d.key+" is not SQL Server", "name a depot of type mssql, or jdbc with subprotocol: sqlserver")
	}
	n.readDepot(d, n.server.fields(), false)
}

func (n *nilus) lakehouse(address value) {
	sink := n.spec.child("sink", address)
	properties := sink.child("properties", address)
	defer func() {
		for name, option := range map[string]value{"s3.region": n.region, "s3.endpoint": n.endpoint} {
			if option.Node != nil {
				properties.takes(name)(option)
			}
		}
	}()
	if !strings.HasPrefix(n.scalar(address), "dataos://") {
		sink.set("warehouse", address, n.withVariables(n.scalar(address), false))
		return
	}
	d := n.depot(address)
	if d == nil {
		return
	}
	parts, known := map[string]string{}, fields{}
	for key, names := range map[string][]string{
		"bucket": nil, "relativepath": nil, "container": nil, "metastoreurl": nil, "metastorerelativepath": nil,
		"account": {"azurestorageaccountname", "azaccountname"}, "endpointsuffix": {"azureendpointsuffix"},
	} {
		for _, name := range append(names, key) {
			known[name] = func(v value) { parts[key] = strings.Trim(n.scalar(v), "/") }
		}
	}
	for property, names := range map[string][]string{
		"s3.region": {"region", "awsregion"}, d.endpointProperty(): {"endpoint", "awsendpoint"},
		"s3.access-key-id": {"awsaccesskeyid", "accesskeyid", "awsaccesskey"}, "s3.secret-access-key": {"awssecretaccesskey", "secretkey", "awssecretkey"},
		"adls.account-key": {"azurestorageaccountkey", "azaccountkey"}, "gcs.jsonkey": {"gcskeyjson", "gcpjsonkey"}, "token": {"token", "apikey"},
	} {
		for _, name := range names {
			known[name] = properties.takes(property)
		}
	}
	known["format"] = n.only("iceberg")
	n.ignore(known, "the storage's type and the metastore say that", "scheme", "depotname", "icebergcatalogtype", "projectid", "email")
	n.readDepot(d, known, true)

	var warehouse string
	switch {
	case d.is("s3") && parts["bucket"] != "":
		warehouse = "s3://" + parts["bucket"]
	case d.is("gcs") && parts["bucket"] != "":
		warehouse = "gs://" + parts["bucket"]
	case d.is("abfss", "wasbs") && parts["container"] != "" && parts["account"] != "":
		suffix := strings.TrimPrefix(strings.TrimPrefix(cmp.Or(parts["endpointsuffix"], "core.windows.net"), "dfs."), "blob.")
		warehouse = fmt.Sprintf("abfss://%s@%s.dfs.%s", parts["container"], parts["account"], suffix)
	default:
		n.fault(d.Node, d.key+" names no storage", "give it a block s3 or gcs with a bucket, or abfss with an account and a container")
	}
	sink.set("warehouse", d.value, strings.TrimSuffix(warehouse+"/"+parts["relativepath"], "/"))
	if parts["metastoreurl"] == "" {
		n.fault(d.Node, d.key+" does not say where its catalog is", "add metastoreUrl to it, or use --warehouse")
	}
	catalog := sink.child("catalog", d.value)
	catalog.set("type", d.value, "rest")
	catalog.set("uri", d.value, strings.TrimSuffix(withScheme(parts["metastoreurl"])+"/"+parts["metastorerelativepath"], "/"))
	for _, name := range []string{"DATAOS_RUN_AS_APIKEY", "DATAOS_APIKEY"} {
		if _, ok := n.lookUp(name); ok && properties.get("token") == nil {
			properties.set("token", d.value, envReference(name))
		}
	}
}

// withScheme lets a token travel unencrypted only within the machine or its cluster.
func withScheme(address string) string {
	if strings.Contains(address, "://") || strings.HasPrefix(address, "${") {
		return address
	}
	if u, err := url.Parse("//" + address); err == nil {
		host := strings.TrimSuffix(u.Hostname(), ".cluster.local")
		if host == "localhost" || net.ParseIP(host).IsLoopback() || strings.HasSuffix(host, ".svc") {
			return "http://" + address
		}
	}
	return "https://" + address
}
