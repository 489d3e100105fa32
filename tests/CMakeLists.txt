add_subdirectory(unit)
add_subdirectory(replay)
add_subdirectory(programs)
add_subdirectory(fuzz)
