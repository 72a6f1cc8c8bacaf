//go:build e2e

package e2e

import (
	"testing"

	"github.com/sqlberg/sqlberg/testing/fixtures"
)

func TestEveryType(t *testing.T) {
	m := newMirror(t, fixtures.EveryTypeScript(), 0, fixtures.EveryTypeTable)
	m.sync(t)
	m.requireLake(t, map[string]fixtures.Table{fixtures.EveryTypeTable: fixtures.EveryTypeLoaded(t, m.Database)})

	m.Exec(t, fixtures.EveryTypeChanges())
	m.sync(t)
	m.requireLake(t, map[string]fixtures.Table{fixtures.EveryTypeTable: fixtures.EveryTypeChanged(t, m.Database)})
}
