// Go calls C, which burns time and calls back; then a thread of C's does the same.
package main

// void in_c(void);
// void in_c_thread(void);
import "C"

var sink uint64

//go:noinline
func burn() {
	for turn := 0; turn < 30000000; turn++ {
		sink = sink*6364136223846793005 + sink>>33
	}
}

//export calledBack
func calledBack() { burn() }

//go:noinline
func callsC() { C.in_c() }

func main() {
	callsC()
	C.in_c_thread()
}
