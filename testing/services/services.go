// Package services runs the outside programs that check sqlberg's output: PostgreSQL as the Iceberg
// catalog, MinIO as the S3 store, and Trino and PyIceberg as readers.
//
// install.sh puts the programs in place; this package never downloads. Every server listens on a free
// port of 127.0.0.1, keeps its files in one temporary folder and is stopped by process id. Clients get
// explicit endpoints and dummy credentials, so nothing looks for a cloud account.
package services

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// CatalogName is the name under which every client must open the SQL catalog.
	CatalogName = "lake"
	// Warehouse is where tables are stored in MinIO.
	Warehouse = "s3://" + bucket + "/wh"

	bucket    = "lake"
	region    = "us-east-1"
	accessKey = "test"
	secretKey = "testtest"
)

// Stack is one running set of services, with an empty catalog and an empty bucket.
type Stack struct {
	dir          string
	processes    []*process
	postgresAddr string
	s3URL        string
	trinoURL     string
}

// Start returns when all services answer. The context bounds only that wait; Stop ends them.
func Start(ctx context.Context) (*Stack, error) {
	dir, err := os.MkdirTemp("", "sqlberg-services-")
	if err != nil {
		return nil, err
	}
	s := &Stack{dir: dir}
	for _, start := range []func(context.Context) error{s.startPostgres, s.startMinIO, s.startTrino} {
		if err := start(ctx); err != nil {
			return nil, errors.Join(err, s.Stop())
		}
	}
	return s, nil
}

// Stop ends the services and removes their files.
func (s *Stack) Stop() error {
	for _, p := range slices.Backward(s.processes) {
		p.stop()
	}
	s.processes = nil
	return os.RemoveAll(s.dir)
}

// Environ is the environment for a child process: this one's, without anything that could lead a client
// to a real account or through a proxy.
func Environ() []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		return strings.HasSuffix(name, "_PROXY") ||
			slices.ContainsFunc([]string{"AWS_", "MINIO_", "PG", "PYICEBERG_"}, func(prefix string) bool {
				return strings.HasPrefix(name, prefix)
			})
	})
	return append(env,
		"AWS_ACCESS_KEY_ID="+accessKey,
		"AWS_SECRET_ACCESS_KEY="+secretKey,
		"AWS_REGION="+region,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE="+os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
	)
}

// tool finds a file that install.sh has installed.
func tool(path string) (string, error) {
	root := os.Getenv("SQLBERG_TOOLS")
	if root == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		root = filepath.Join(home, ".cache", "sqlberg", "tools")
	}
	path, err := filepath.Abs(filepath.Join(root, path))
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%w; run testing/services/install.sh", err)
	}
	return path, nil
}
