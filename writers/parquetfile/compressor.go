package parquetfile

import (
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/sqlberg/sqlberg/budget"
)

var fast, thorough = lazyEncoder(zstd.SpeedFastest), lazyEncoder(zstd.SpeedDefault)

func lazyEncoder(level zstd.EncoderLevel) func() *zstd.Encoder {
	return sync.OnceValue(func() *zstd.Encoder {
		// The options are valid.
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(budget.Encoders()),
			zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true), zstd.WithAllLitEntropyCompression(true))
		return encoder
	})
}

// compressor gives a chunk the slower level only if that pays on its first page, as it can for prose and never does for numbers.
type compressor struct {
	level      *zstd.Encoder // nil until that page
	out, trial []byte
}

func (c *compressor) begin(isText bool) {
	if c.level = nil; !isText {
		c.level = fast()
	}
}

// compress returns what is valid until its next call.
func (c *compressor) compress(page []byte) []byte {
	if c.level == nil {
		const sampleBytes, leastGainPercent = 32 << 10, 8
		sample := page[:min(len(page), sampleBytes)]
		c.out, c.trial, c.level = fast().EncodeAll(sample, c.out[:0]), thorough().EncodeAll(sample, c.trial[:0]), fast()
		if 100*len(c.trial) <= (100-leastGainPercent)*len(c.out) {
			c.level = thorough()
		}
	}
	c.out = c.level.EncodeAll(page, c.out[:0])
	return c.out
}
