//go:build !purego

#include "textflag.h"

// MASKS turns the pattern at src into a line with one bit in each word:
// words 0 to 3 in Y0 and words 4 to 7 in Y1.
#define MASKS(src) \
	MOVQ         src, AX;                 \
	MOVQ         $0x3f3f3f3f3f3f3f3f, BX; \
	ANDQ         BX, AX;                  \
	VMOVQ        AX, X0;                  \
	VPSRLQ       $32, X0, X1;             \
	VPMOVZXBQ    X0, Y0;                  \
	VPMOVZXBQ    X1, Y1;                  \
	VPCMPEQQ     Y2, Y2, Y2;              \
	VPSRLQ       $63, Y2, Y2;             \
	VPSLLVQ      Y0, Y2, Y0;              \
	VPSLLVQ      Y1, Y2, Y1

// MATCH sets the zero flag if the line at DI has every bit of the masks.
#define MATCH \
	VMOVDQU (DI), Y2;   \
	VMOVDQU 32(DI), Y3; \
	VPANDN  Y0, Y2, Y2; \
	VPANDN  Y1, Y3, Y3; \
	VPOR    Y2, Y3, Y2; \
	VPTEST  Y2, Y2

// func addLine(line *Line, pattern uint64)
TEXT ·addLine(SB), NOSPLIT, $0-16
	CMPB ·hasAVX2(SB), $0
	JEQ  portable
	MOVQ line+0(FP), DI
	MASKS(pattern+8(FP))
	VPOR    (DI), Y0, Y0
	VPOR    32(DI), Y1, Y1
	VMOVDQU Y0, (DI)
	VMOVDQU Y1, 32(DI)
	VZEROUPPER
	RET

portable:
	JMP ·addLinePortable(SB)

// func probeLine(line *Line, pattern uint64) bool
TEXT ·probeLine(SB), NOSPLIT, $0-17
	CMPB ·hasAVX2(SB), $0
	JEQ  portable
	MOVQ line+0(FP), DI
	MASKS(pattern+8(FP))
	MATCH
	SETEQ ret+16(FP)
	VZEROUPPER
	RET

portable:
	JMP ·probeLinePortable(SB)

// func probeLines(lines []*Line, pattern uint64) uint64
TEXT ·probeLines(SB), NOSPLIT, $0-40
	CMPB ·hasAVX2(SB), $0
	JEQ  portable
	MOVQ lines_base+0(FP), SI
	MOVQ lines_len+8(FP), CX
	MASKS(pattern+24(FP))
	XORL AX, AX
	XORL BX, BX
	JMP  next

loop:
	MOVQ (SI)(CX*8), DI
	MATCH
	SETEQ BL
	LEAQ  (BX)(AX*2), AX

next:
	DECQ CX
	JGE  loop
	MOVQ AX, ret+32(FP)
	VZEROUPPER
	RET

portable:
	JMP ·probeLinesPortable(SB)

// func prefetchLines(lines []*Line)
TEXT ·prefetchLines(SB), NOSPLIT, $0-24
	MOVQ lines_base+0(FP), SI
	MOVQ lines_len+8(FP), CX
	JMP  next

loop:
	MOVQ       (SI), DI
	PREFETCHT0 (DI)
	ADDQ       $8, SI

next:
	DECQ CX
	JGE  loop
	RET
