# What `cpack` makes: reel.deb, and one for each module, so that Reel itself needs no MPI or CUDA.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Reel project")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)

set(CPACK_DEBIAN_CORE_PACKAGE_NAME reel)
set(CPACK_DEBIAN_CORE_DESCRIPTION "The library, its headers and the reel command.")
set(CPACK_DEBIAN_CORE_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_CORE_PACKAGE_SUGGESTS "reel-mpi, reel-cuda")
# Any build of OpenBLAS would satisfy the linker, but only this one shares Reel's threads.
if(OpenBLAS_LIBRARY MATCHES "/openblas-openmp/")
  set(CPACK_DEBIAN_CORE_PACKAGE_DEPENDS libopenblas0-openmp)
endif()

# A module shares its structs with the library, so the two must be of one version.
set(CPACK_DEBIAN_MPI_DESCRIPTION "The module for training in many processes.")
set(CPACK_DEBIAN_MPI_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "reel (= ${PROJECT_VERSION})")

# NVIDIA's libraries often come from outside dpkg. If one is missing, asking for a GPU says which.
set(CPACK_DEBIAN_CUDA_DESCRIPTION
  "The module for NVIDIA GPUs. It needs CUDA ${CUDAToolkit_VERSION_MAJOR} and cuDNN 9.")
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "reel (= ${PROJECT_VERSION})")

include(CPack)
