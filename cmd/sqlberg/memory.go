package main

import (
	"errors"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/sqlberg/sqlberg/budget"
)

// memory is a flag's value, in bytes.
type memory int64

func (m *memory) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	// The library drops commas, and so would take 1,5GiB for 15GiB.
	if *m = memory(bytes); err != nil || *m < budget.Least || strings.Contains(text, ",") {
		return errors.New("give a size of 256MiB or more, such as 2GiB")
	}
	return nil
}

func (m *memory) String() string { return humanize.IBytes(uint64(*m)) }

func (*memory) Type() string { return "SIZE" }

// apply yields to a container's limit.
func (m *memory) apply() {
	bytes := uint64(*m)
	if container, err := memlimit.FromCgroup(); err == nil && container > 0 {
		bytes = min(bytes, container)
	}
	budget.Set(int64(bytes))
}
