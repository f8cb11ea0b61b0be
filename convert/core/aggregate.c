#include "convert/core/aggregate.h"

void aggregate_deinit(struct aggregate *aggregate)
{
	VECTOR_FOR_EACH (string, &aggregate->strings)
		free(*string);
	VECTOR_FREE(&aggregate->strings);
	VECTOR_FREE(&aggregate->mappings);
	VECTOR_FREE(&aggregate->frames);
	VECTOR_FREE(&aggregate->locations);
	VECTOR_FREE(&aggregate->steps);
	VECTOR_FREE(&aggregate->stacks);
	VECTOR_FREE(&aggregate->samples);
}
