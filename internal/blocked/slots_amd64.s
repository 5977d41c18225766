//go:build !purego

#include "go_asm.h"
#include "textflag.h"
#include "kernel_amd64.h"

// SLOT_BLOCK points DI at the block for the hash in R8, in slot CX of those at SI.
#define SLOT_BLOCK \
	MOVQ (SI)(CX*8), DI;      \
	MOVQ (DI), DI;            \
	MOVQ R8, AX;              \
	MULQ (Array_Blocks+8)(DI); \
	SHLQ $6, DX;              \
	MOVQ Array_Blocks(DI), DI; \
	ADDQ DX, DI

// func probeSlots(slots []*Slot, hash uint64) uint64
TEXT ·probeSlots(SB), NOSPLIT, $0-40
	CMPB  ·hasAVX2(SB), $0
	JEQ   portable
	MOVQ  slots_base+0(FP), SI
	MOVQ  slots_len+8(FP), CX
	MOVQ  hash+24(FP), R8
	MOVQ  $0x9e3779b97f4a7c15, R9
	IMULQ R8, R9
	MASKS(R9)
	XORL  R9, R9
	XORL  BX, BX
	JMP   next

loop:
	SLOT_BLOCK
	MATCH
	SETEQ BL
	LEAQ  (BX)(R9*2), R9

next:
	DECQ CX
	JGE  loop
	MOVQ R9, ret+32(FP)
	VZEROUPPER
	RET

portable:
	JMP ·probeSlotsPortable(SB)

// func prefetchSlots(slots []*Slot, hash uint64)
TEXT ·prefetchSlots(SB), NOSPLIT, $0-32
	MOVQ slots_base+0(FP), SI
	MOVQ slots_len+8(FP), CX
	MOVQ hash+24(FP), R8
	JMP  next

loop:
	SLOT_BLOCK
	PREFETCHT0 (DI)

next:
	DECQ CX
	JGE  loop
	RET
