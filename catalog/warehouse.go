package catalog

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/io/gocloud/s3"
	"github.com/apache/iceberg-go/utils"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"
	"github.com/google/uuid"

	"github.com/sqlberg/sqlberg/problem"
)

// warehouse is the folder or bucket under which tables are created.
type warehouse struct {
	// location is a URL without a final slash; folder is its path, if it is local.
	location, folder string
	properties       map[string]string
	aws              *aws.Config
}

func openWarehouse(ctx context.Context, config Config) (*warehouse, error) {
	w := &warehouse{location: strings.TrimRight(config.Warehouse, "/"), properties: config.Properties}
	scheme, rest, isURL := strings.Cut(config.Warehouse, "://")
	var err error
	switch {
	case !isURL:
		err = w.useFolder(config.Warehouse)
	case scheme == "file":
		err = w.useFolder(rest)
	case scheme == "s3" || scheme == "s3a":
		err = w.useS3(ctx)
	default:
		return nil, problem.Usage.Because("a warehouse on %s:// is not supported", scheme).Fix("use a local folder or s3://BUCKET/PATH")
	}
	if err == nil && strings.ContainsAny(w.location, "%#?") {
		err = problem.Usage.Because("the warehouse's path holds one of %% # ?, which Iceberg readers take for parts of a URL").
			Fix("choose a path without them")
	}
	return w, err
}

func (w *warehouse) useFolder(folder string) (err error) {
	w.folder, err = filepath.Abs(folder)
	w.location = "file://" + strings.TrimRight(urlPath(w.folder), "/")
	return err
}

// urlPath returns an absolute path as a file URL has it, which on Windows is /C:/folder.
func urlPath(path string) string { return "/" + strings.TrimPrefix(filepath.ToSlash(path), "/") }

// useS3 makes one configuration for all of iceberg-go's clients, or each catalog
// call would fetch its own credentials and open its own connections.
func (w *warehouse) useS3(ctx context.Context) (err error) {
	if u, err := url.Parse(w.location); err != nil || u.Host == "" || u.User != nil {
		return problem.Usage.Because("the warehouse is not a valid S3 URL").
			Fix("write it as s3://BUCKET/PATH, with any credentials in the sink's properties")
	}
	if w.aws, err = s3.ParseAWSConfig(ctx, w.properties); err != nil {
		return problem.Usage.Because("the S3 settings are not valid: %w", err).Fix("correct the sink's properties")
	}
	client, ok := w.aws.HTTPClient.(*awshttp.BuildableClient)
	if !ok {
		client = awshttp.NewBuildableClient()
	}
	w.aws.HTTPClient = client.Freeze()
	// S3 throttles with 503, which the SDK retries; stores like it may use 429.
	w.aws.Retryer = func() aws.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts = max(w.aws.RetryMaxAttempts, o.MaxAttempts)
			o.Retryables = append(o.Retryables, retry.RetryableHTTPStatusCode{Codes: map[int]struct{}{http.StatusTooManyRequests: {}}})
		})
	}
	if w.aws.Region == "" && w.properties[icebergio.S3EndpointURL] != "" {
		w.aws.Region = "us-east-1" // What S3-compatible stores expect.
	}
	return nil
}

func (w *warehouse) String() string {
	if w.folder != "" {
		return w.folder
	}
	return w.location
}

func (w *warehouse) ioProperties() iceberg.Properties {
	properties := iceberg.Properties{}
	maps.Copy(properties, w.properties)
	return properties
}

// bind prepares a context for calls into iceberg-go that may touch files.
func (w *warehouse) bind(ctx context.Context) context.Context {
	if w.aws == nil {
		return ctx
	}
	return utils.WithAwsConfig(ctx, w.aws)
}

// files returns access to the files at and below location, for as long as ctx lasts.
func (w *warehouse) files(ctx context.Context, location string) (icebergio.WriteFileIO, error) {
	files, err := icebergio.LoadFS(w.bind(ctx), w.ioProperties(), location)
	if err != nil {
		return nil, err
	}
	writable, ok := files.(icebergio.WriteFileIO)
	if !ok {
		return nil, fmt.Errorf("%s cannot be written", location)
	}
	return writable, nil
}

// tableLocation keeps to ASCII, on whose spelling in a URL all engines agree.
func (w *warehouse) tableLocation(name Name) string {
	const longestName = 128 // File systems allow 255 bytes.
	location := w.location
	for _, part := range name.identifier() {
		var folder string
		for _, r := range part {
			if r == '_' || r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
				folder += string(r)
			} else {
				folder += fmt.Sprintf("-%04x", r)
			}
		}
		if len(folder) > longestName {
			folder = fmt.Sprintf("%s-%.8x", folder[:longestName], sha256.Sum256([]byte(part)))
		}
		location += "/" + folder
	}
	return location
}

func (w *warehouse) probe(ctx context.Context) error {
	files, err := w.files(ctx, w.location)
	if err != nil {
		return err
	}
	path := w.location + "/.sqlberg-probe-" + uuid.NewString()
	if err := files.WriteFile(path, nil); err != nil {
		return err
	}
	_ = files.Remove(path) // The right to delete is not needed.
	return nil
}

var s3Refusals = []string{"AccessDenied", "Forbidden", "InvalidAccessKeyId", "SignatureDoesNotMatch", "NoSuchBucket", "PermanentRedirect"}

func (w *warehouse) explain(doing string, err error) error {
	refusal, fromS3 := errors.AsType[smithy.APIError](err)
	switch {
	case fromS3 && slices.Contains(s3Refusals, refusal.ErrorCode()):
		return problem.Usage.Because("%s failed: %s: %s", doing, refusal.ErrorCode(), refusal.ErrorMessage()).
			Fix("check the bucket, the region, and that the credentials may read and write there")
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.EROFS), errors.Is(err, errNoFolder):
		return problem.Usage.Because("%s failed: %w", doing, err).Fix("choose a folder that this user may write to")
	case errors.Is(err, syscall.ENOSPC):
		return problem.Transient.Because("%s failed: %w", doing, err).Fix("free some space and run again")
	}
	return problem.Transient.Because("%s failed: %w", doing, err).Fix("check that the warehouse and the catalog can be reached, then run again")
}
