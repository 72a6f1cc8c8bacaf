package services

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

const trinoConfig = `coordinator=true
node-scheduler.include-coordinator=true
node.environment=test
node.id=test
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
node.external-address=127.0.0.1
http-server.http.port=%d
http-server.log.enabled=false
discovery.uri=%s
web-ui.enabled=false
`

const trinoCatalog = `connector.name=iceberg
iceberg.catalog.type=jdbc
iceberg.expire_snapshots.min-retention=0s
iceberg.jdbc-catalog.catalog-name=` + CatalogName + `
iceberg.jdbc-catalog.driver-class=org.postgresql.Driver
iceberg.jdbc-catalog.connection-url=jdbc:postgresql://%s/postgres
iceberg.jdbc-catalog.connection-user=postgres
iceberg.jdbc-catalog.default-warehouse-dir=` + Warehouse + `
hive.s3.endpoint=%s
hive.s3.path-style-access=true
hive.s3.region=` + region + `
hive.s3.aws-access-key=` + accessKey + `
hive.s3.aws-secret-key=` + secretKey + `
`

func (s *Stack) startTrino(ctx context.Context) error {
	home, err := tool("trino/opt/trino-server")
	if err != nil {
		return err
	}
	java, err := tool("java/bin/java")
	if err != nil { // install.sh installs none when the system's will do
		java = "java"
	}
	addr, err := freeAddr()
	if err != nil {
		return err
	}
	s.trinoURL = "http://" + addr.String()

	dir := filepath.Join(s.dir, "trino")
	catalogs, plugins := filepath.Join(dir, "etc", "catalog"), filepath.Join(dir, "plugin")
	err = errors.Join(
		os.MkdirAll(catalogs, 0o700),
		os.MkdirAll(plugins, 0o700),
		// Loading only this plugin saves most of the start-up time.
		os.Symlink(filepath.Join(home, "plugin", "iceberg"), filepath.Join(plugins, "iceberg")),
		os.WriteFile(filepath.Join(dir, "etc", "config.properties"), fmt.Appendf(nil, trinoConfig, addr.Port, s.trinoURL), 0o600),
		os.WriteFile(filepath.Join(catalogs, CatalogName+".properties"), fmt.Appendf(nil, trinoCatalog, s.postgresAddr, s.s3URL), 0o600),
	)
	if err != nil {
		return err
	}

	cmd := exec.Command(java, "-Xmx1G", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Djdk.attach.allowAttachSelf=true", "-Dfile.encoding=UTF-8", "-Duser.timezone=UTC", "-Djava.io.tmpdir="+dir,
		"-Dcom.sun.management.jmxremote.host=127.0.0.1", "-Djava.rmi.server.hostname=127.0.0.1",
		"-Dconfig=etc/config.properties", "-cp", filepath.Join(home, "lib", "*"), "io.trino.server.TrinoServer")
	cmd.Dir = dir
	return s.launch(ctx, "trino", cmd, syscall.SIGKILL, func(ctx context.Context) error {
		// Trino answers HTTP some time before it can schedule a query.
		_, err := s.Trino(ctx, "SELECT count(*) FROM system.runtime.nodes")
		return err
	})
}
