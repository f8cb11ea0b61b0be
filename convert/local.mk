if BUILD_CONVERT
include convert/input/local.mk
endif
