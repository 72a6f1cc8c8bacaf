//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/sqlberg/sqlberg/testing/services"
)

// All tests share the services and the binary; each has its own database and namespace.
var (
	stack *services.Stack
	// binary builds sqlberg on first use and returns its path.
	binary func() (string, error)
)

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) error {
	dir, err := os.MkdirTemp("", "sqlberg-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary = sync.OnceValues(func() (string, error) { return build(dir) })

	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	defer cancel()
	if stack, err = services.Start(ctx); err != nil {
		return err
	}
	if m.Run() != 0 {
		err = errors.New("some tests failed")
	}
	return errors.Join(err, stack.Stop())
}

func build(dir string) (string, error) {
	path := filepath.Join(dir, "sqlberg")
	cmd := exec.Command("go", "build", "-o", path, "github.com/sqlberg/sqlberg/cmd/sqlberg")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build sqlberg: %w\n%s", err, out)
	}
	return path, nil
}
