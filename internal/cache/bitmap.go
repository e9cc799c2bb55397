package cache

import (
	"cmp"
	"slices"
)

// bitmap is a sparse set of small numbers: its blocks that are not empty, in order.
type bitmap []block

// block holds the numbers from index*blockSize on, one in each bit.
type block struct {
	index int
	bits  uint64
}

const blockSize = 64

func (b bitmap) find(index int) (position int, found bool) {
	if index < len(b) && b[index].index == index { // No block before it is empty.
		return index, true
	}
	return slices.BinarySearchFunc(b, index, func(each block, index int) int { return cmp.Compare(each.index, index) })
}

func (b bitmap) bitsAt(index int) uint64 {
	if i, found := b.find(index); found {
		return b[i].bits
	}
	return 0
}

func (b bitmap) with(n int) bitmap {
	i, found := b.find(n / blockSize)
	if !found {
		b = slices.Insert(b, i, block{index: n / blockSize})
	}
	b[i].bits |= 1 << (n % blockSize)
	return b
}

// without takes out n, which must be in b.
func (b bitmap) without(n int) bitmap {
	i, _ := b.find(n / blockSize)
	if b[i].bits &^= 1 << (n % blockSize); b[i].bits == 0 {
		return slices.Delete(b, i, i+1)
	}
	return b
}

// union is the numbers that are in any of several disjoint bitmaps.
type union []bitmap

func (u union) blocks() (n int) {
	for _, b := range u {
		n += len(b)
	}
	return n
}

func (u union) bitsAt(index int) (bits uint64) {
	for _, b := range u {
		bits |= b.bitsAt(index)
	}
	return bits
}
