//go:build !purego

#include "textflag.h"

// func prefetch(data unsafe.Pointer, lines int)
TEXT ·prefetch(SB), NOSPLIT, $0-16
	MOVQ data+0(FP), SI
	MOVQ lines+8(FP), CX

loop:
	PREFETCHT0 (SI)
	ADDQ       $64, SI
	DECQ       CX
	JGT        loop
	RET
