find_path(JNI_HEADERS jni.h PATHS /usr/lib/jvm/java-17-openjdk-amd64/include ENV JAVA_HOME
          PATH_SUFFIXES include)
if(JNI_HEADERS)
  add_library(java_callback MODULE java_callback.c)
  target_include_directories(java_callback SYSTEM PRIVATE ${JNI_HEADERS} ${JNI_HEADERS}/linux)
  target_compile_options(java_callback PRIVATE -O2 -fomit-frame-pointer)
endif()
