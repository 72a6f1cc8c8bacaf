// Package reuse sizes slices that keep their memory from batch to batch. New elements may hold any value.
package reuse

import "slices"

// Resize gives *buffer the length n, keeping its memory but not its contents.
func Resize[T any](buffer *[]T, n int) []T {
	if cap(*buffer) < n {
		*buffer = make([]T, n, n+n/8)
	}
	*buffer = (*buffer)[:n]
	return *buffer
}

// Reserve makes room for n more elements. It doubles, where append would grow a
// large slice by a quarter and so copy it many times over.
func Reserve[T any](s []T, n int) []T {
	if cap(s)-len(s) >= n {
		return s
	}
	return slices.Grow(s, max(n, len(s)))
}

// Extend lengthens a slice by n elements, and returns those.
func Extend[T any](s *[]T, n int) []T {
	at := len(*s)
	*s = Reserve(*s, n)[:at+n]
	return (*s)[at:]
}
