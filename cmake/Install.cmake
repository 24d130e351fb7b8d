# What `cmake --install` puts where. Every path in it is relative, so the prefix can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Libraries that were found outside the loader's path, as conda's or CUDA's are, stay reachable.
# CMake sees to that by itself, but for those within the checkout.
set(within_checkout "")
foreach(library ${REEL_FOUND_LIBRARIES})
  string(FIND ${library} ${PROJECT_SOURCE_DIR}/ place)
  get_filename_component(folder ${library} DIRECTORY)
  if(place EQUAL 0)
    list(APPEND within_checkout ${folder})
  endif()
endforeach()
list(REMOVE_DUPLICATES within_checkout)
foreach(target reel reel_command reel_cuda reel_mpi)
  if(TARGET ${target})
    set_property(TARGET ${target} PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
    set_property(TARGET ${target} PROPERTY INSTALL_RPATH ${within_checkout})
  endif()
endforeach()

install(TARGETS reel EXPORT reel-targets
  LIBRARY COMPONENT core INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/reel TYPE INCLUDE COMPONENT core)
install(FILES LICENSE README.md TYPE DOC COMPONENT core)
install(DIRECTORY docs TYPE DOC COMPONENT core)

if(TARGET reel_command)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET reel_command APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
  install(TARGETS reel_command RUNTIME COMPONENT core)
endif()

# The library looks for its modules in its own folder.
foreach(module cuda mpi)
  if(TARGET reel_${module})
    install(TARGETS reel_${module} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT ${module})
  endif()
endforeach()

# Each release serves the programs of all those before it.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/reel)
write_basic_package_version_file(reel-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT reel-targets
  NAMESPACE reel:: FILE reel-config.cmake DESTINATION ${package_folder} COMPONENT core)
install(FILES ${PROJECT_BINARY_DIR}/reel-config-version.cmake
  DESTINATION ${package_folder} COMPONENT core)

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/reel.pc.in reel.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/reel.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT core)
