/* C++ functions whose names need more than their DIE or their demangled symbol. */
#include "spin.h"

#define INLINED __attribute__((always_inline))

namespace
{
struct Grid {
	INLINED void sweep()
	{
		SPIN(40);
	}
};

template <typename T> INLINED inline void both_ways()
{
	SPIN(40);
}
} // namespace

/* Its instances are identical. */
template <typename T> KEEP void generic()
{
	SPIN(42); /* generic */
}

KEEP void area(int ms)
{
	SPIN(ms);
}

KEEP void area(double ms)
{
	SPIN(ms + 0.5);
}

KEEP void solve()
{
	auto relax = []() INLINED { SPIN(40); };
	auto smooth = []() INLINED { SPIN(41); };
	relax();
	smooth();
	Grid().sweep();
	both_ways<long>();
}

int main()
{
	void (*volatile out_of_line)() = both_ways<long>;
	out_of_line();
	solve();
	generic<int>();
	generic<long>();
	area(90);
	area(30.0);
	return 0;
}
