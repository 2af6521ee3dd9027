# cmake -DSOURCE=DIR -DRELEASE=NUMBER -DOUTPUT=FILE -P version.cmake: writes the definition of kVersion, if it has changed.
file(STRINGS ${SOURCE}/cli/commit commit REGEX "^[0-9a-f]+$")
string(SUBSTRING "${commit}" 0 12 commit)
# Only our own history counts, and not that of a repository in which an archive was unpacked.
if(NOT commit AND EXISTS ${SOURCE}/.git)
  execute_process(COMMAND git -C ${SOURCE} describe --always --dirty --abbrev=12 --exclude=*
    OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(NOT commit)
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
#include "cli/version.h"

const char* const podkeeper::cli::kVersion = "podkeeper @RELEASE@ (commit @commit@)";
]] @ONLY)
