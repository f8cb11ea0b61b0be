#include "convert/unwind/cpu/x86_decode.h"

#include <ctype.h>
#include <endian.h>

#include "libutil/cursor.h"

#define LONGEST_INSTRUCTION 15
#define REX_W 8
#define REX_R 4
#define REX_X 2
#define REX_B 1

/*
 * What follows each opcode. A capital stands for a ModRM byte, and then the same as its small form.
 *   n nothing   b a byte   w two bytes   z four, or two   v eight, four or two   a an address
 *   t a byte or z, for test only         p it is a prefix      e an escape       ! refused
 */
static const char forms[2][257] = {
	"NNNNbz!!NNNNbz!eNNNNbz!!NNNNbz!!NNNNbzp!NNNNbzp!NNNNbzp!NNNNbzp!"
	"nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn!!eNppppzZbB!!!!bbbbbbbbbbbbbbbb"
	"BZ!BNNNNNNNNNNNNnnnnnnnnnn!nnnnnaaaannnnbznnnnnnbbbbbbbbvvvvvvvv"
	"BBwneeBZ!n!!!b!!NNNN!!!nNNNNNNNNbbbb!!!!zz!b!!!!p!pp!nTTnnnnnnNN",

	"NNNN!n!!!!!!!N!!NNNNNNNNNNNNNNNN!!!!!!!!NNNNNNNN!n!n!!!!!!!!!!!!"
	"NNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNBBBBNNNnNNNNNNNN"
	"zzzzzzzzzzzzzzzzNNNNNNNNNNNNNNNN!!nNBN!!!!!NBNNNNNNNNNNNN!BNNNNN"
	"NNBNBBBNnnnnnnnnNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNN!",
};

/* After 0x0f, or the first byte of a VEX or EVEX prefix. */
static uint16_t read_escaped(struct cursor *c, uint8_t escape)
{
	const uint8_t next = cursor_u8(c);
	unsigned map = 1;
	if (escape == 0x0f && next != 0x38 && next != 0x3a)
		return 0x100 | next;
	if (escape == 0x0f)
		map = next == 0x38 ? 2 : 3;
	else if (escape != 0xc5)
		map = next & 7;
	cursor_skip(c, escape == 0x62 ? 2 : escape == 0xc4);
	return (uint16_t)(MAX(map, 1) << 8 | cursor_u8(c));
}

static int32_t read_number(struct cursor *c, unsigned size)
{
	if (size == 1)
		return (int8_t)cursor_u8(c);
	if (size == 4)
		return (int32_t)le32toh(cursor_u32(c));
	cursor_skip(c, size);
	return 0;
}

static void read_operands(struct cursor *c, uint8_t rex, struct x86_instruction *out)
{
	const uint8_t modrm = cursor_u8(c), mode = modrm >> 6;
	out->in_memory = mode != 3;
	out->reg = (modrm >> 3 & 7) | (rex & REX_R ? 8 : 0);
	const bool has_sib = out->in_memory && (modrm & 7) == X86_SP;
	const uint8_t last = has_sib ? cursor_u8(c) : modrm;
	const bool is_absolute = mode == 0 && (last & 7) == X86_BP;
	out->base = is_absolute ? X86_ABSOLUTE : (last & 7) | (rex & REX_B ? 8 : 0);
	if (has_sib && ((last >> 3 & 7) != X86_SP || rex & REX_X))
		out->base = X86_INDEXED;
	out->displacement = read_number(c, is_absolute || mode == 2 ? 4 : mode == 1);
}

bool x86_decode(struct span code, bool is_64_bit, struct x86_instruction *out)
{
	code.size = MIN(code.size, LONGEST_INSTRUCTION);
	struct cursor c = cursor_over(code, false);
	uint8_t byte, rex = 0;
	unsigned operand_size = 4;
	while (forms[0][byte = cursor_u8(&c)] == 'p' || (is_64_bit && byte >> 4 == 4)) {
		rex = byte >> 4 == 4 ? byte : 0;
		operand_size = byte == 0x66 ? 2 : rex & REX_W ? 4 : operand_size;
	}
	*out = (struct x86_instruction){
		.opcode = forms[0][byte] == 'e' ? read_escaped(&c, byte) : byte,
		.reg = (byte & 7) | (rex & REX_B ? 8 : 0),
	};
	const unsigned map = out->opcode >> 8;
	const int form = map < 2 ? forms[map][out->opcode & 0xff] : map == 3 ? 'B' : 'N';
	if (isupper(form))
		read_operands(&c, rex, out);
	switch (tolower(form)) {
	case 't':
		operand_size = (out->reg & 7) > 1 ? 0 : byte & 1 ? operand_size : 1;
		break;
	case 'v':
		operand_size = rex & REX_W ? 8 : operand_size;
		break;
	case 'a':
		operand_size = is_64_bit ? 8 : 4;
		break;
	case 'z':
		break;
	default:
		operand_size = form == 'w' ? 2 : tolower(form) == 'b';
	}
	out->immediate = read_number(&c, operand_size);
	out->size = (uint8_t)c.pos;
	return form != '!' && !c.overrun;
}
