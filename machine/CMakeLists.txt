file(GLOB sources CONFIGURE_DEPENDS *.c)
reel_part(machine SOURCES ${sources} LIBRARIES ${CMAKE_DL_LIBS} deps::OpenBLAS deps::SLEEF
  deps::Jansson deps::libdeflate deps::libzip ZLIB::ZLIB JPEG::JPEG PNG::PNG
  $<TARGET_NAME_IF_EXISTS:deps::oneDNN>)
