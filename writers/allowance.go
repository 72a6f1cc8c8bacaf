package writers

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// allowance bounds the bytes that the whole process holds for one purpose.
type allowance struct {
	bytes int64
	free  *semaphore.Weighted
}

// lazyAllowance takes its size at first use, when the budget has been set.
func lazyAllowance(size func() int) func() allowance {
	return sync.OnceValue(func() allowance {
		bytes := int64(size())
		return allowance{bytes, semaphore.NewWeighted(bytes)}
	})
}

// hold runs work once so many bytes are free, or alone if it needs more than there are.
func (a allowance) hold(ctx context.Context, bytes int64, work func() error) error {
	bytes = min(bytes, a.bytes)
	if err := a.free.Acquire(ctx, bytes); err != nil {
		return err
	}
	defer a.free.Release(bytes)
	return work()
}
