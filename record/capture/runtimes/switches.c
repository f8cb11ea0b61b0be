#include "record/capture/runtimes/switches.h"

#include "libutil/base.h"

/* A JVM before 16 would refuse to start for the sake of the last of them. */
#define JAVA_OPTIONS                                                  \
	"-XX:+IgnoreUnrecognizedVMOptions -XX:+PreserveFramePointer " \
	"-XX:+StartAttachListener -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
/* Not --perf-prof: V8 writes its jitdump so late that a killed process loses most of it. */
#define NODE_OPTIONS "--perf-basic-prof --interpreted-frames-native-stack"

static void put_first(const char *name, const char *options)
{
	const char *users = getenv(name);
	CLEANUP(freep) char *all =
		must_format("%s%s%s", options, users ? " " : "", users ? users : "");
	setenv(name, all, 1);
}

static void set_for_dotnet(const char *setting, const char *value)
{
	CLEANUP(freep) char *name = must_format("DOTNET_%s", setting);
	CLEANUP(freep) char *old_name = must_format("COMPlus_%s", setting);
	if (!getenv(old_name))
		setenv(name, value, 0);
}

void switches_set(void)
{
	put_first("JAVA_TOOL_OPTIONS", JAVA_OPTIONS);
	put_first("NODE_OPTIONS", NODE_OPTIONS);
	/* A map, and no jitdump. Code that was compiled ahead of time would not be in it. */
	set_for_dotnet("PerfMapEnabled", "3");
	set_for_dotnet("ReadyToRun", "0");
}

bool switches_are_set(void)
{
	const char *options = getenv("NODE_OPTIONS");
	return options && starts_with(options, NODE_OPTIONS);
}
