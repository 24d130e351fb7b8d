file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
reel_part(train SOURCES ${sources} LIBRARIES deps::Jansson)
