//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// MASK sets a bit of mask for each of the 32 bytes at from that is in the set.
#define MASK(from, mask) \
	VMOVDQU   from, Y4   \
	VPCMPEQB  Y4, Y0, Y5 \
	VPCMPEQB  Y4, Y1, Y6 \
	VPCMPEQB  Y4, Y2, Y7 \
	VPCMPEQB  Y4, Y3, Y4 \
	VPOR      Y5, Y6, Y5 \
	VPOR      Y7, Y4, Y4 \
	VPOR      Y5, Y4, Y4 \
	VPMOVMSKB Y4, mask

// PLACE writes the place of the lowest bit of AX, and clears that bit. Without one it writes a place in vain.
#define PLACE(to) \
	TZCNTQ AX, BX \
	ADDQ   R8, BX \
	MOVQ   BX, to \
	BLSRQ  AX, AX

// COUNT joins the masks of a block's halves in AX, and reserves their places from DX on.
#define COUNT \
	SHLQ    $32, BX \
	ORQ     BX, AX  \
	POPCNTQ AX, CX  \
	MOVQ    DI, DX  \
	LEAQ    (DI)(CX*8), DI

#define CHECK_ROOM \
	CMPQ SI, R10 \
	JGT  done    \
	CMPQ DI, R9  \
	JGT  done

#define NEXT_BLOCK \
	ADDQ $const_blockBytes, SI \
	ADDQ $const_blockBytes, R8

// func findInBlocks(places []int, text []byte, base int, set *Set) (found, searched int)
TEXT ·findInBlocks(SB), NOSPLIT, $0-80
	MOVQ         set+56(FP), AX
	VPBROADCASTB 0(AX), Y0
	VPBROADCASTB 1(AX), Y1
	VPBROADCASTB 2(AX), Y2
	VPBROADCASTB 3(AX), Y3

	// DI is the next place, and R9 the last from which a block's have room.
	MOVQ places_base+0(FP), DI
	MOVQ places_len+8(FP), R9
	LEAQ (-8*const_slack)(DI)(R9*8), R9

	// SI is the next block, R8 its offset, and R10 the last whole block.
	MOVQ text_base+24(FP), SI
	MOVQ text_len+32(FP), R10
	LEAQ -const_blockBytes(SI)(R10*1), R10
	MOVQ base+48(FP), R8

	// A set of one byte is taken to be a separator, of which a block has several, and any other to be rare.
	MOVL (AX), AX
	MOVL AX, BX
	ROLL $8, BX
	CMPL AX, BX
	JNE  rare

common:
	CHECK_ROOM
	VPCMPEQB  0(SI), Y0, Y4
	VPCMPEQB  32(SI), Y0, Y5
	VPMOVMSKB Y4, AX
	VPMOVMSKB Y5, BX
	COUNT

	// Writing six places whatever their number spares most blocks a branch that cannot be foreseen.
commonPlaces:
	PLACE(0(DX))
	PLACE(8(DX))
	PLACE(16(DX))
	PLACE(24(DX))
	PLACE(32(DX))
	PLACE(40(DX))
	LEAQ 48(DX), DX
	JNZ  commonPlaces
	NEXT_BLOCK
	JMP  common

rare:
	CHECK_ROOM
	MASK(0(SI), AX)
	MASK(32(SI), BX)
	COUNT

rarePlaces:
	PLACE(0(DX))
	PLACE(8(DX))
	LEAQ 16(DX), DX
	JNZ  rarePlaces
	NEXT_BLOCK
	JMP  rare

done:
	SUBQ places_base+0(FP), DI
	SHRQ $3, DI
	MOVQ DI, found+64(FP)
	SUBQ text_base+24(FP), SI
	MOVQ SI, searched+72(FP)
	VZEROUPPER
	RET
