option(MHMM_LIBFUZZER "Link the fuzz targets with Clang's libFuzzer, not the seeded driver" OFF)

function(mhmm_add_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE mhmm::mhmm Threads::Threads)
  mhmm_warnings(${name})
endfunction()

# A CPU that lacks a set runs the best one that it has.
function(mhmm_test_on_each_set name)
  set(sets baseline)
  if(MHMM_X86_64)
    list(APPEND sets avx2 avx512)
  endif()
  foreach(set IN LISTS sets)
    add_test(NAME ${name}_${set} COMMAND ${name} ${ARGN})
    set_tests_properties(${name}_${set} PROPERTIES ENVIRONMENT MHMM_ISA=${set})
  endforeach()
endfunction()

mhmm_add_program(test_engine test_engine.cpp)
mhmm_test_on_each_set(test_engine)

mhmm_add_program(test_stream_allocation test_stream_allocation.cpp)
mhmm_test_on_each_set(test_stream_allocation)

# Too slow for a sanitizer or an emulator: leave it out with ctest --label-exclude large.
mhmm_add_program(test_large_indices test_large_indices.cpp)
add_test(NAME test_large_indices COMMAND test_large_indices)
set_tests_properties(test_large_indices PROPERTIES LABELS large)

set(fixture ${PROJECT_SOURCE_DIR}/tests/fixtures/model-v1.json)
if(MHMM_LIBFUZZER)
  foreach(name fuzz_api fuzz_model_file)
    mhmm_add_program(${name} ${name}.cpp)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
else()
  mhmm_add_program(fuzz_api fuzz_api.cpp seeded_fuzzer.cpp)
  mhmm_test_on_each_set(fuzz_api 1000)
  mhmm_add_program(fuzz_model_file fuzz_model_file.cpp seeded_fuzzer.cpp)
  add_test(NAME fuzz_model_file COMMAND fuzz_model_file 5000 ${fixture})
endif()
