noinst_LIBRARIES += convert/input/libinput.a
convert_input_libinput_a_SOURCES = \
	convert/input/attr_name.c convert/input/attr_name.h \
	convert/input/feed.c convert/input/feed.h \
	convert/input/input.c convert/input/input.h \
	convert/input/source.c convert/input/source.h \
	convert/input/swap.c convert/input/swap.h
