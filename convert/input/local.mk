noinst_LIBRARIES += convert/input/libinput.a
convert_input_libinput_a_SOURCES = \
	convert/input/feed.c convert/input/feed.h \
	convert/input/input.h \
	convert/input/source.c convert/input/source.h \
	convert/input/swap.h
