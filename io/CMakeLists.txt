reel_part(io
  SOURCES file.c idx.c replace.c stream.c
          hdf5/dataset.c hdf5/driver.c hdf5/file.c hdf5/lock.c hdf5/types.c
  LIBRARIES deps::HDF5 ZLIB::ZLIB)
