#include <pthread.h>

#include "../spin.h"

void calledBack(void);
void in_c(void);
void in_c_thread(void);

static KEEP void c_leaf(void)
{
	SPIN(50);
}

KEEP void in_c(void)
{
	c_leaf();
	calledBack();
}

static KEEP void *c_thread(void *unused)
{
	calledBack();
	return unused;
}

void in_c_thread(void)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, c_thread, NULL) == 0)
		pthread_join(thread, NULL);
}
