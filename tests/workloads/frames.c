/* A library with no dependencies whose functions need different unwind rules. It is never run. */
void sink(void *memory);

static inline __attribute__((always_inline)) int inlined(int *value)
{
	sink(value);
	return *value * 3;
}

int leaf(int value)
{
	return value + 1;
}

int recursive(int depth)
{
	return depth ? recursive(depth - 1) * inlined(&depth) : leaf(depth);
}

void grows(unsigned size)
{
	sink(__builtin_alloca(size));
}

void realigns(unsigned size)
{
	_Alignas(64) char aligned[64];
	sink(aligned);
	sink(__builtin_alloca(size));
}
