# What is installed where. Each component is one package: cli, sonalyze, hooks, agent and server.
include(GNUInstallDirs)
set(share ${CMAKE_INSTALL_DATADIR})
# Not lib64 or multiarch: the programs and modulefiles find it from their own place.
set(private lib/jobsight)
set(JOBSIGHT_ZSH_DIR ${share}/zsh/site-functions CACHE STRING "Where zsh looks for completions")

function(install_link target name component)
  string(MAKE_C_IDENTIFIER ${name} folder)
  get_filename_component(directory ${name} DIRECTORY)
  get_filename_component(file ${name} NAME)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${target} ${CMAKE_CURRENT_BINARY_DIR}/${folder}/${file} SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${folder}/${file} DESTINATION ${directory} COMPONENT ${component})
endfunction()

function(install_services component)
  foreach(name ${ARGN})
    configure_file(systemd/${name}.service.in ${name}.service @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.service DESTINATION lib/systemd/system COMPONENT ${component})
  endforeach()
  install(FILES sysusers/jobsight-${component}.conf DESTINATION lib/sysusers.d COMPONENT ${component})
endfunction()

function(install_module name component)
  configure_file(${name}.lua.in ${name}.lua @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.lua DESTINATION ${share}/jobsight/modulefiles/${name}
    RENAME ${PROJECT_VERSION}.lua COMPONENT ${component})
endfunction()

install(TARGETS jobsight COMPONENT cli)
install(FILES completion/jobsight.bash DESTINATION ${share}/bash-completion/completions RENAME jobsight COMPONENT cli)
install(FILES completion/_jobsight DESTINATION ${JOBSIGHT_ZSH_DIR} COMPONENT cli)
# The programs read it only as /etc/jobsight/jobsight.conf, where the packages put a copy.
install(FILES jobsight.conf DESTINATION ${share}/jobsight COMPONENT cli)
install(FILES ../README.md DESTINATION ${share}/doc/jobsight COMPONENT cli)
install(DIRECTORY ../docs DESTINATION ${share}/doc/jobsight COMPONENT cli)
install_module(jobsight cli)

install_link(jobsight ${CMAKE_INSTALL_BINDIR}/sonalyze sonalyze)
install_link(jobsight ${share}/bash-completion/completions/sonalyze sonalyze)

install(TARGETS jobsight-ld jobsight-hook DESTINATION ${private} COMPONENT hooks)
install(DIRECTORY ../hooks DESTINATION ${private} COMPONENT hooks)
foreach(name ld ld.bfd ld.gold ld.lld)
  install_link(../jobsight-ld ${private}/linker/${name} hooks)
endforeach()
install_module(jobsight-hooks hooks)

install(TARGETS jobsight-agent DESTINATION ${CMAKE_INSTALL_SBINDIR} COMPONENT agent)
install_services(agent jobsight-agent jobsight-ship jobsight-slurm)

set(programs jobsight jobsight-agent)
if(JOBSIGHT_SERVER)
  install(TARGETS jobsight-server DESTINATION ${CMAKE_INSTALL_SBINDIR} COMPONENT server)
  install_services(server jobsight-server)
  list(APPEND programs jobsight-server)
endif()

# The pages come from running the programs, which a cross build cannot, and a sanitized one need not.
if(CMAKE_CROSSCOMPILING OR SANITIZERS)
  return()
endif()
set(pages ${CMAKE_CURRENT_BINARY_DIR}/man)
add_custom_command(OUTPUT ${pages}/man1/jobsight.1
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/make-manual-pages ${PROJECT_BINARY_DIR} ${pages}
  DEPENDS ${programs} ${PROJECT_SOURCE_DIR}/scripts/make-manual-pages)
add_custom_target(manual-pages ALL DEPENDS ${pages}/man1/jobsight.1)
install(DIRECTORY ${pages}/man1 DESTINATION ${CMAKE_INSTALL_MANDIR} COMPONENT cli PATTERN sonalyze.1 EXCLUDE)
install(FILES ${pages}/man1/sonalyze.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT sonalyze)
foreach(component agent server)
  install(FILES ${pages}/man8/jobsight-${component}.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8 COMPONENT ${component}
    OPTIONAL)
endforeach()
