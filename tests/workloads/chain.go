// Burns CPU time under a known chain of callers.
package main

import (
	"os"
	"runtime"
)

var sink int

//go:noinline
func step(i int) int { return 1000003 / (i | 1) }

//go:noinline
func leaf() {
	for i := 0; i < 30000000; i++ {
		sink += step(i) + 1000003/(sink|1)
	}
}

//go:noinline
func middle() { leaf() }

func main() {
	if len(os.Args) == 1 {
		middle()
		return
	}
	// The collector works on a system stack.
	for i := 0; i < 300; i++ {
		runtime.GC()
	}
}
