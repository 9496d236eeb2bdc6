set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
find_package(Threads REQUIRED)

# These stand for users' programs and the system, so they are built without sanitizers.
add_executable(workload programs/workload.c)
target_link_libraries(workload PRIVATE Threads::Threads)
add_library(faults MODULE programs/faults.c)
add_library(pretend MODULE programs/pretend.c)
target_link_libraries(pretend PRIVATE ${CMAKE_DL_LIBS})
add_library(stand-in-nvml MODULE programs/stand_in_nvml.c)
add_library(check-nvml OBJECT programs/check_nvml.c)
target_include_directories(stand-in-nvml PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(check-nvml PRIVATE ${PROJECT_SOURCE_DIR}/src)

file(GLOB simulator_sources CONFIGURE_DEPENDS simulator/*.c)
add_executable(simulate ${simulator_sources})

add_executable(dump-store programs/dump_store.c)
target_link_libraries(dump-store PRIVATE store)
add_executable(software-year programs/software_year.c)
target_link_libraries(software-year PRIVATE inbox software)

# Other builds only compile the fuzz targets.
add_library(fuzz OBJECT fuzz/fuzz.c)
target_link_libraries(fuzz PUBLIC actions)
file(GLOB fuzz_targets CONFIGURE_DEPENDS fuzz/fuzz_*.c)
foreach(source ${fuzz_targets})
  get_filename_component(name ${source} NAME_WE)
  if(JOBSIGHT_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_link_libraries(${name} PRIVATE fuzz)
endforeach()

if(JOBSIGHT_FUZZ)
  set(end_to_end_tests ${CMAKE_CURRENT_SOURCE_DIR}/e2e/fuzz_runs.py)
else()
  file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
  file(GLOB end_to_end_tests CONFIGURE_DEPENDS e2e/test_*.py)
endif()

foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE actions)
  add_test(NAME unit/${name} COMMAND ${name})
endforeach()

# Two tests run at a time. Those that compare CPU times need the machine to themselves. Of the rest, only those that
# read made-up data may run beside another, since agents share an address and real jobs need a free core.
set(alone "test_(findings|gpu_findings|real_gpu|report|run_accuracy|slurm)$")
set(made_up "test_(accounting|conformance|docs|fit|import|launcher_words|queries|rules|same_answers|sonalyze_bugs|store|verbs|xalt)$")

find_program(PYTEST NAMES pytest-3 pytest)
foreach(source ${end_to_end_tests})
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME e2e/${name} COMMAND ${PYTEST} -q -rs -p no:cacheprovider ${source})
  set_tests_properties(e2e/${name} PROPERTIES
    ENVIRONMENT "JOBSIGHT_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1" TIMEOUT 600)
  if(name MATCHES "${alone}")
    set_tests_properties(e2e/${name} PROPERTIES RUN_SERIAL ON)
  elseif(NOT name MATCHES "${made_up}")
    set_tests_properties(e2e/${name} PROPERTIES RESOURCE_LOCK real-jobs)
  endif()
endforeach()
