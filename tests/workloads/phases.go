// Burns CPU time in known places. Modes: phases [PROFILE], collect, clock, grow, wait, step.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"syscall"
	"time"
	"unsafe"
)

var sink uint64

func mix(value uint64) uint64 {
	for turn := 0; turn < 64; turn++ {
		value = value*6364136223846793005 + value>>33 // The hot line.
	}
	return value
}

// It has no frame.
//
//go:noinline
func leaf(value uint64) uint64 {
	for turn := 0; turn < 2000; turn++ {
		value = mix(value)
	}
	return value
}

//go:noinline
func heavy(turns int) {
	for turn := 0; turn < 3*turns; turn++ {
		sink = leaf(sink)
	}
}

type counter struct{ total uint64 }

//go:noinline
func (c *counter) light(turns int) {
	for turn := 0; turn < turns; turn++ {
		c.total = leaf(c.total)
	}
}

//go:noinline
func generic[T ~uint32](value T, turns int) T {
	for turn := 0; turn < 128000*turns; turn++ {
		value = value*1664525 + value>>13
	}
	return value
}

//go:noinline
func phases(turns int) {
	heavy(turns)
	new(counter).light(turns)
	sink += uint64(generic(uint32(sink), turns))
}

type node struct{ left, right *node }

func tree(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

//go:noinline
func collect() {
	kept := tree(17)
	for turn := 0; turn < 25; turn++ {
		runtime.GC()
	}
	runtime.KeepAlive(kept)
}

//go:noinline
func clock() {
	for turn := 0; turn < 2000000; turn++ {
		sink += uint64(time.Now().UnixNano())
	}
}

//go:noinline
func recurse(depth int) int {
	var room [64]int
	if depth > 0 {
		room[depth] = recurse(depth - 1)
	}
	return room[sink%64]
}

// Each turn leaves threads idle in the scheduler, and in grow makes a new stack grow.
func inTurns(turns int, work func()) {
	done := make(chan bool)
	for turn := 0; turn < turns; turn++ {
		go func() { work(); done <- true }()
		<-done
	}
}

// For stepper.c. With one processor, and a write that keeps it, all goroutines stay on this thread.
func step() {
	line := []byte(strconv.Itoa(syscall.Gettid()))
	syscall.RawSyscall(syscall.SYS_WRITE, 1, uintptr(unsafe.Pointer(&line[0])), uintptr(len(line)))
	for {
		inTurns(1, func() {
			kept := map[string]*node{strconv.Itoa(recurse(3)): tree(2)}
			sink += uint64(len(kept)) + uint64(time.Now().Unix())
			runtime.Gosched()
		})
	}
}

func main() {
	switch os.Args[1] {
	case "collect":
		collect()
	case "clock":
		clock()
	case "grow":
		inTurns(5000, func() { recurse(30) })
	case "step":
		step()
	case "wait":
		inTurns(50, func() { time.Sleep(2 * time.Millisecond) })
	case "phases":
		turns := 200
		if len(os.Args) > 2 {
			file, _ := os.Create(os.Args[2])
			pprof.StartCPUProfile(file)
			defer pprof.StopCPUProfile()
			turns = 2000
		}
		phases(turns)
	}
}
