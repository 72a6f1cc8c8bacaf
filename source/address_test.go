package source

import (
	"testing"

	"github.com/microsoft/go-mssqldb/msdsn"
	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/problem"
)

func TestEncryptionIsVerifiedUnlessTheServerIsLocalOrTheAddressSaysOtherwise(t *testing.T) {
	for address, want := range map[string]struct {
		encryption msdsn.Encryption
		verified   bool
	}{
		"db1?database=d": {msdsn.EncryptionRequired, true},
		"db1?Database=d&TrustServerCertificate=true": {msdsn.EncryptionRequired, false},
		"db1?database=d&Encrypt=disable":             {msdsn.EncryptionDisabled, false},
		"127.0.0.1?database=d":                       {msdsn.EncryptionOff, false},
		"localhost?database=d&encrypt=true":          {msdsn.EncryptionRequired, true},
	} {
		config, err := parseAddress("sqlserver://u:p@"+address, "")
		require.NoError(t, err)
		require.Equal(t, want.encryption, config.Encryption, address)
		require.Equal(t, want.verified, config.TLSConfig != nil && !config.TLSConfig.InsecureSkipVerify, address)
	}
}

func TestAnAddressCannotRelabelTimesOrTurnOnDriverLogs(t *testing.T) {
	config, err := parseAddress("sqlserver://u:p@ss@db1/EXPRESS?database=d&timezone=Asia/Tokyo&log=63", "")
	require.NoError(t, err)
	require.Equal(t, "p@ss", config.Password)
	require.Equal(t, `db1\EXPRESS`, serverName(config))
	require.Equal(t, "UTC", config.Encoding.GetTimezone().String())
	require.Zero(t, config.LogFlags)
}

func TestBadAddressesNeverShowThePassword(t *testing.T) {
	for _, address := range []string{
		"", "server=db1;password=hunter2", "postgres://u:hunter2@db1/d", "sqlserver://u:hunter2@db1",
		"sqlserver://u:hunter2%@db1?database=d", "sqlserver://u:hunter2/x@db1?database=d",
		"sqlserver://u:12/hunter2@db1?database=d", "sqlserver://u:12?hunter2@db1?database=d", "sqlserver://u:12#hunter2@db1?database=d",
		"sqlserver://u:a@hunter2/b@db1?database=d", "sqlserver://u:12?a=hunter2@db1?database=d",
		"sqlserver://db1?database=d;password=hunter2", "sqlserver://u:hunter2@db1?database=d&encrypt=perhaps",
		"sqlserver://u:hunter2@db1?database=d&FedAuth=ActiveDirectoryPassword",
	} {
		_, err := parseAddress(address, "")
		require.Equal(t, problem.Usage, problem.KindOf(err), address)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
