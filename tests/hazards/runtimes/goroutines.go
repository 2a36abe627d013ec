// Go moves stacks, pre-empts loops with signals, and turns faults into panics. For each it looks
// program counters up in its tables, and dies of one that it does not know.
package main

import (
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"runtime"
	"sync/atomic"
)

// The offsets of support/page.h.
const (
	pageEndTime = 0
	pageRounds  = 8
)

type link struct {
	next  *link
	value int
}

func check(condition bool, complaint string) {
	if !condition {
		log.Fatal(complaint)
	}
}

// descend builds a list on the stack, whose pointers must follow each time that the stack moves.
func descend(above *link, depth int) (sum int) {
	if depth > 0 {
		return descend(&link{above, depth}, depth-1)
	}
	for ; above != nil; above = above.next {
		sum += above.value
	}
	return sum
}

func growStack() {
	const depth = 1000
	sum := make(chan int)
	go func() { sum <- descend(nil, depth) }()
	check(<-sum == depth*(depth+1)/2, "a moved stack is damaged")
}

//go:noinline
func valueOf(item *link) int {
	return item.value
}

func recoverFromNil() {
	defer func() {
		_, isFault := recover().(runtime.Error)
		check(isFault, "a nil pointer gave no panic")
		callers := make([]uintptr, 16)
		frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
		for frame, more := frames.Next(); frame.Function != "main.valueOf"; {
			check(more, "the traceback lacks the function that faulted")
			frame, more = frames.Next()
		}
	}()
	valueOf(nil)
}

// collectPastLoop returns only if a signal can pre-empt a loop that makes no calls.
func collectPastLoop() {
	var collected atomic.Bool
	spinning := make(chan struct{})
	go func() {
		close(spinning)
		for divisor := uint64(1); !collected.Load(); divisor++ {
			quotient = ^quotient / divisor
		}
	}()
	<-spinning
	runtime.GC()
	collected.Store(true)
}

var quotient uint64 // a slow division keeps the loop's trace small

func running(rounds uint64) bool {
	word := binary.LittleEndian.AppendUint64(nil, rounds)
	_, err := os.Stdin.WriteAt(word, pageRounds)
	check(err == nil, "standard input is not the runner's page")
	_, err = os.Stdin.ReadAt(word, pageEndTime)
	return err == nil && binary.LittleEndian.Uint64(word) != 0
}

func main() {
	for _, name := range []string{"copystack", "asyncPreempt2", "sigpanic", "scanobject"} {
		fmt.Println("must-trace runtime." + name)
	}
	for rounds := uint64(0); running(rounds); rounds++ {
		growStack()
		recoverFromNil()
		collectPastLoop()
	}
	fmt.Println("passed")
}
