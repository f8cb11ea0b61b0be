/* Burns time in a member of a template. */
#include "spin.h"

namespace shapes
{
template <typename T> struct Grid {
	KEEP void fill(T ms)
	{
		SPIN(ms);
	}
};
} // namespace shapes

int main()
{
	shapes::Grid<int>().fill(40);
}
