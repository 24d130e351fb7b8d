/* Which HDF5 is loaded. */
#ifndef RL_IO_HDF5_VERSION_H
#define RL_IO_HDF5_VERSION_H

void rl_hdf5_version(unsigned *major, unsigned *minor, unsigned *patch);

#endif
