// Package e2e checks the sqlberg binary from outside. Its tests change a source database with T-SQL, run
// the binary as a user would, and read the lake with Trino and PyIceberg. They import nothing of the
// product.
//
// They need the build tag e2e and the programs of testing/services/install.sh; `task e2e` sees to both.
// The source is the simulator, or the real server that SQLBERG_TEST_DSN names.
package e2e
