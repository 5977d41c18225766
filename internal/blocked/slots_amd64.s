//go:build !purego

#include "go_asm.h"
#include "textflag.h"
#include "kernel_amd64.h"

// SLOT_BLOCK points DI at the block for the hash in DX, in slot CX of those at SI.
#define SLOT_BLOCK \
	MOVQ  (SI)(CX*8), AX;               \
	MOVQ  (AX), AX;                     \
	MULXQ (Array_Blocks+8)(AX), DI, DI; \
	SHLQ  $6, DI;                       \
	ADDQ  Array_Blocks(AX), DI

// The fewer instructions a miss takes, the further the processor gets into the
// next while it waits for memory. So the masks are inverted, which lets each
// half of a block be tested as it is loaded.

// func probeSlots(slots []*Slot, hash uint64) uint64
TEXT ·probeSlots(SB), NOSPLIT, $0-40
	CMPB     ·hasAVX2(SB), $0
	JEQ      portable
	MOVQ     slots_base+0(FP), SI
	MOVQ     slots_len+8(FP), CX
	MOVQ     hash+24(FP), DX
	MOVQ     $0x9e3779b97f4a7c15, R9
	IMULQ    DX, R9
	MASKS(R9)
	VPXOR    Y4, Y0, Y0
	VPXOR    Y4, Y1, Y1
	XORL     R9, R9
	DECQ     CX
	JLT      done

loop:
	SLOT_BLOCK
	VPOR   (DI), Y0, Y2
	VPOR   32(DI), Y1, Y3
	VPAND  Y2, Y3, Y2
	VPTEST Y4, Y2 // carries if every bit is set
	ADCQ   R9, R9
	DECQ   CX
	JGE    loop

done:
	MOVQ R9, ret+32(FP)
	VZEROUPPER
	RET

portable:
	JMP ·probeSlotsPortable(SB)

// func prefetchSlots(slots []*Slot, hash uint64)
TEXT ·prefetchSlots(SB), NOSPLIT, $0-32
	CMPB ·hasAVX2(SB), $0
	JEQ  done
	MOVQ slots_base+0(FP), SI
	MOVQ slots_len+8(FP), CX
	MOVQ hash+24(FP), DX
	JMP  next

loop:
	SLOT_BLOCK
	PREFETCHT0 (DI)

next:
	DECQ CX
	JGE  loop

done:
	RET
