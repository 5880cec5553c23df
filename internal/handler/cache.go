package handler

// A cache has two generations of rows, by table. When the young one is full, the old one is let go.
type cache struct {
	young, old []*rowMap
	maxBytes   int
	// whole says that the tables began empty, so a row that is neither here nor in dropped does not exist.
	whole   bool
	dropped keyFilter
}

func newCache(tables int, empty bool, maxBytes int) *cache {
	return &cache{maxBytes: maxBytes, young: newRowMaps(tables), old: newRowMaps(tables), whole: empty}
}

func (c *cache) get(table int, key rowKey) (row []byte, known bool) {
	if row, known = c.young[table].get(key); !known {
		row, known = c.old[table].get(key)
	}
	return row, known || c.whole && !c.dropped.mayHave(table, key)
}

// age is called before a step's rows are put, so that those, which may not be
// committed yet, are always here for the next step.
func (c *cache) age() {
	size := 0
	for _, rows := range c.young {
		size += rows.bytes
	}
	if size < c.maxBytes/2 {
		return
	}
	for table, rows := range c.old {
		for place := 0; c.whole && place < len(rows.entries); place++ {
			if c.dropped == nil {
				c.dropped = make(keyFilter, c.maxBytes/64+1) // an eighth more
			}
			if rows.row(place) != nil {
				c.dropped.add(table, keyFrom(rows.key(place)))
			}
		}
		c.old[table], c.young[table] = c.young[table], newRowMap(len(c.young[table].entries))
	}
}

// A keyFilter is a Bloom filter that keeps each key within one word, and so costs one read of memory.
type keyFilter []uint64

func (f keyFilter) locate(table int, key rowKey) (word *uint64, bits uint64) {
	h := key.hash + uint64(table)
	return &f[h%uint64(len(f))], 1<<(h>>58) | 1<<(h>>52&63) | 1<<(h>>46&63) | 1<<(h>>40&63)
}

func (f keyFilter) add(table int, key rowKey) {
	word, bits := f.locate(table, key)
	*word |= bits
}

func (f keyFilter) mayHave(table int, key rowKey) bool {
	if f == nil {
		return false
	}
	word, bits := f.locate(table, key)
	return *word&bits == bits
}
