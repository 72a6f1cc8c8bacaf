package source

import (
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/sqlberg/sqlberg/problem"
)

const addressForm = "sqlserver://USER:PASSWORD@HOST:1433?database=NAME"

// silenceSeconds is how long the server may send nothing while a reply is due.
const silenceSeconds = "900"

// parseAddress takes database, if given, over the address's own. It never quotes
// the address in an error, since it holds the password.
func parseAddress(address, database string) (msdsn.Config, error) {
	u, err := url.Parse(address)
	if err != nil || !strings.EqualFold(u.Scheme, "sqlserver") || u.Hostname() == "" || cutInPassword(u) {
		return msdsn.Config{}, problem.Usage.Because("the source address is not a valid URL").
			Fix("write it as %s, and percent-encode any of / ? # %% in the password", addressForm)
	}
	given, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return msdsn.Config{}, problem.Usage.Because("the options after ? in the source address cannot be read").
			Fix("separate them with & and percent-encode any ; or %% in them")
	}
	options := url.Values{msdsn.AppName: {"sqlberg"}, msdsn.PacketSize: {"32767"}, msdsn.ConnectionTimeout: {silenceSeconds}}
	if !isLoopback(u.Hostname()) {
		// The driver's default would encrypt the login only, and trust any certificate.
		options.Set(msdsn.Encrypt, "true")
	}
	for key, values := range given {
		options[strings.ToLower(key)] = values
	}
	if database != "" {
		options.Set(msdsn.Database, database)
	}
	u.RawQuery = options.Encode()

	config, err := msdsn.Parse(u.String())
	switch {
	case err != nil:
		return config, problem.Usage.Because("the source address is not valid: %w", err).Fix("correct that option")
	case config.Database == "":
		return config, problem.Usage.Because("the source address names no database").Fix("write it as %s", addressForm)
	case options.Has("fedauth") || strings.EqualFold(options.Get("authenticator"), "krb5"):
		// The driver would ignore the first, and send the credentials as a SQL login.
		return config, problem.Usage.Because("Entra ID and Kerberos logins are not supported").Fix("use a SQL login")
	case config.ColumnEncryption:
		return config, problem.Usage.Because("Always Encrypted is not supported").Fix("remove columnencryption from the source address")
	}
	// Zoneless values must keep their digits, and the driver's logs would show parameters.
	config.Encoding, config.LogFlags = msdsn.EncodeParameters{}, 0
	return config, nil
}

// cutInPassword reports whether a / ? or # in the password has ended the URL's
// host early, so that parts of the password would pass for other things.
func cutInPassword(u *url.URL) bool {
	firstKey, _, _ := strings.Cut(u.RawQuery, "=")
	return u.Fragment != "" || strings.Contains(u.Path+firstKey, "@")
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func serverName(c msdsn.Config) string {
	switch {
	case c.Port != 0:
		return net.JoinHostPort(c.Host, strconv.FormatUint(c.Port, 10))
	case c.Instance != "":
		return c.Host + `\` + c.Instance
	}
	return c.Host
}
