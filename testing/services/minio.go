package services

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// S3Properties are the Iceberg properties that lead a client to MinIO.
func (s *Stack) S3Properties() map[string]string {
	return map[string]string{
		"s3.endpoint":          s.s3URL,
		"s3.region":            region,
		"s3.access-key-id":     accessKey,
		"s3.secret-access-key": secretKey,
	}
}

func (s *Stack) startMinIO(ctx context.Context) error {
	minio, err := tool("s3/bin/minio")
	if err != nil {
		return err
	}
	// MinIO takes a folder that it finds at the top of its drive for a bucket.
	data := filepath.Join(s.dir, "minio")
	if err := os.MkdirAll(filepath.Join(data, bucket), 0o700); err != nil {
		return err
	}
	addr, err := freeAddr()
	if err != nil {
		return err
	}
	s.s3URL = "http://" + addr.String()
	cmd := exec.Command(minio, "server", "--quiet", "--address", addr.String(),
		"--certs-dir", filepath.Join(s.dir, "minio-certs"), data)
	cmd.Env = []string{
		"MINIO_ROOT_USER=" + accessKey, "MINIO_ROOT_PASSWORD=" + secretKey,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off",
	}
	return s.launch(ctx, "minio", cmd, syscall.SIGKILL, func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.s3URL+"/minio/health/cluster", nil)
		if err != nil {
			return err
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("health check: %s", resp.Status)
		}
		return nil
	})
}
