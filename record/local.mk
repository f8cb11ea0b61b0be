include record/events/local.mk
