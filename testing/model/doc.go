// Package model tests sqlberg on random histories: schemas, transactions, DDL, settings,
// faults and other engines. The judge is the source table, as go-mssqldb reads it.
//
// A history is a list of steps, each with a seed of its own, and any part of one is a history
// too. So a failure is shrunk by leaving steps out, and printed with the flag that repeats it.
package model
