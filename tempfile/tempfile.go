// Package tempfile makes files in TMPDIR that do not outlive the process.
package tempfile

import "os"

// File is open for reading and writing.
type File struct{ *os.File }

// Create makes one whose name tells its purpose.
func Create(purpose string) (*File, error) {
	f, err := os.CreateTemp("", "sqlberg-"+purpose+"-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(f.Name()) // Where an open file can be removed, a kill then leaves nothing.
	return &File{f}, nil
}

// Close also removes the file, where that had to wait.
func (f *File) Close() error {
	err := f.File.Close()
	_ = os.Remove(f.Name())
	return err
}
