// MASKS turns the pattern at src into a block with one bit in each word:
// words 0 to 3 in Y0 and words 4 to 7 in Y1. It leaves all bits of Y4 set.
#define MASKS(src) \
	MOVQ         src, AX;                 \
	MOVQ         $0x3f3f3f3f3f3f3f3f, BX; \
	ANDQ         BX, AX;                  \
	VMOVQ        AX, X0;                  \
	VPSRLQ       $32, X0, X1;             \
	VPMOVZXBQ    X0, Y0;                  \
	VPMOVZXBQ    X1, Y1;                  \
	VPCMPEQQ     Y4, Y4, Y4;              \
	VPSRLQ       $63, Y4, Y2;             \
	VPSLLVQ      Y0, Y2, Y0;              \
	VPSLLVQ      Y1, Y2, Y1

// MATCH sets the zero flag if the block at DI has every bit of the masks.
#define MATCH \
	VMOVDQU (DI), Y2;   \
	VMOVDQU 32(DI), Y3; \
	VPANDN  Y0, Y2, Y2; \
	VPANDN  Y1, Y3, Y3; \
	VPOR    Y2, Y3, Y2; \
	VPTEST  Y2, Y2

// SET turns on the masks' bits in the block at DI.
#define SET \
	VPOR    (DI), Y0, Y0;   \
	VPOR    32(DI), Y1, Y1; \
	VMOVDQU Y0, (DI);       \
	VMOVDQU Y1, 32(DI)
