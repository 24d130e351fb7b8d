add_executable(reel-bench main.c ceiling.c models.c passes.c timing.c workloads.c)
target_compile_definitions(reel-bench PRIVATE _GNU_SOURCE)
target_link_libraries(reel-bench PRIVATE reel::reel OpenMP::OpenMP_C)

# The ceiling is the processor's, so its loops are optimised in every kind of build.
set_source_files_properties(ceiling.c PROPERTIES
  COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-sanitize=all")

add_executable(reel-bench-checkpoint checkpoint.c)
target_compile_definitions(reel-bench-checkpoint PRIVATE _DEFAULT_SOURCE)
target_link_libraries(reel-bench-checkpoint PRIVATE reel::reel)

add_executable(attention-memory attention_memory.c)
target_link_libraries(attention-memory PRIVATE reel::reel)

add_executable(reel-bench-stream stream.c)
target_compile_definitions(reel-bench-stream PRIVATE _DEFAULT_SOURCE)
target_link_libraries(reel-bench-stream PRIVATE reel::reel)
