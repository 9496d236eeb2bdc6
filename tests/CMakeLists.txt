set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
find_package(Threads REQUIRED)

# These stand for users' programs and the system, so they are built without sanitizers.
add_executable(workload programs/workload.c)
target_link_libraries(workload PRIVATE Threads::Threads)
add_library(faults MODULE programs/faults.c)
add_library(pretend MODULE programs/pretend.c)
target_link_libraries(pretend PRIVATE ${CMAKE_DL_LIBS})
add_library(stand-in-nvml MODULE programs/stand_in_nvml.c)
add_library(stand-in-nvml-535 MODULE programs/stand_in_nvml.c)
target_compile_definitions(stand-in-nvml-535 PRIVATE EARLY_535)
add_library(check-nvml OBJECT programs/check_nvml.c)
target_include_directories(stand-in-nvml PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(stand-in-nvml-535 PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(check-nvml PRIVATE ${PROJECT_SOURCE_DIR}/src)

file(GLOB simulator_sources CONFIGURE_DEPENDS simulator/*.c)
add_executable(simulate ${simulator_sources})

add_executable(dump-store programs/dump_store.c)
target_link_libraries(dump-store PRIVATE store)
add_executable(fleet programs/fleet.c)
target_link_libraries(fleet PRIVATE store)
add_library(c11-threads OBJECT programs/c11_threads.c)
if(JOBSIGHT_RACES)
  target_sources(jobsight-server PRIVATE $<TARGET_OBJECTS:c11-threads>)
endif()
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

find_program(PYTEST NAMES pytest-3 pytest)
function(add_pytest name)
  add_test(NAME ${name} COMMAND ${PYTEST} -q -rs -p no:cacheprovider ${ARGN})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "JOBSIGHT_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1" TIMEOUT 600)
endfunction()

if(JOBSIGHT_FUZZ)
  foreach(source ${fuzz_targets})
    get_filename_component(name ${source} NAME_WE)
    string(REPLACE fuzz_ "" target ${name})
    add_pytest(fuzz/${target} "${CMAKE_CURRENT_SOURCE_DIR}/e2e/fuzz_runs.py::test_no_input_crashes_or_hangs[${target}]")
    # FUZZ_SECONDS may ask for hours, and libFuzzer stops an input that hangs.
    set_tests_properties(fuzz/${target} PROPERTIES TIMEOUT 86400)
  endforeach()
  # Begun last, one of these would leave a core idle.
  set_tests_properties(fuzz/block fuzz/site PROPERTIES COST 50)
  return()
endif()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
file(GLOB end_to_end_tests CONFIGURE_DEPENDS e2e/test_*.py)

foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE actions)
  add_test(NAME unit/${name} COMMAND ${name})
endforeach()

# Two tests run at a time. Those that compare CPU times need the machine to themselves. Of the rest, only those that
# read made-up data may run beside another, since agents share an address and real jobs need a free core.
set(alone "test_(findings|gpu_findings|real_gpu|report|run_accuracy|slurm)$")
set(made_up "test_(accounting|init|alert.*|conformance|curves|docs|fit|import|interface|launcher_words|overview|periodic_report|projects|")
string(APPEND made_up "clickhouse.*|dashboard|examples|migrate|queries|released|rules|same_answers|search|server.*|sonalyze_bugs|store|usage|verbs|xalt)$")

foreach(source ${end_to_end_tests})
  get_filename_component(name ${source} NAME_WE)
  add_pytest(e2e/${name} ${source})
  if(name MATCHES "${alone}")
    set_tests_properties(e2e/${name} PROPERTIES RUN_SERIAL ON)
  elseif(NOT name MATCHES "${made_up}")
    set_tests_properties(e2e/${name} PROPERTIES RESOURCE_LOCK real-jobs COST 100)
  elseif(name MATCHES "_(cluster|dashboard|privacy|same_answers|store)$")
    # Begun last, one of these would leave a core idle for minutes.
    set_tests_properties(e2e/${name} PROPERTIES COST 50)
  endif()
endforeach()

# `make test` gives these a server under ThreadSanitizer. Summaries make no difference to its threads.
list(FILTER end_to_end_tests INCLUDE REGEX "/test_server(_.*)?[.]py$")
foreach(source ${end_to_end_tests})
  get_filename_component(name ${source} NAME_WE)
  add_pytest(races/${name} ${source} -k "not (test_server_privacy and summaries)")
endforeach()
set_tests_properties(races/test_server_privacy PROPERTIES COST 40)

# These run once more with their stores in ClickHouse. The longest come first.
foreach(name server_privacy same_answers alert_delivery server_uploads server_retention alerts queries verbs server usage
    server_logins server_identities projects)
  add_pytest(clickhouse/test_${name} ${CMAKE_CURRENT_SOURCE_DIR}/e2e/test_${name}.py)
  set_property(TEST clickhouse/test_${name} APPEND PROPERTY ENVIRONMENT JOBSIGHT_BACK_END=clickhouse)
endforeach()
set_property(TEST clickhouse/test_server_privacy APPEND PROPERTY ENVIRONMENT JOBSIGHT_TESTED_SERVER=jobsight-server)
