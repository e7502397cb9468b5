// The list of commands. Each is defined in the file of its name.

#include "cli/command.h"

namespace softwarp::cli {

Command run_command();
Command check_command();
Command debug_command();
Command profile_command();
Command inspect_command();
Command gencode_command();
Command gpus_command();
Command occupancy_command();
Command probe_command();
Command doctor_command();
Command completion_command();

StandIn compute_sanitizer_stand_in();
StandIn ncu_stand_in();
StandIn old_ncu_stand_in();
StandIn nsys_stand_in();

// CMakeLists.txt makes a script for each.
const std::vector<StandIn>& stand_ins() {
  static const std::vector<StandIn> all = {
      compute_sanitizer_stand_in(),  //
      ncu_stand_in(),                //
      old_ncu_stand_in(),            //
      nsys_stand_in(),               //
  };
  return all;
}

const std::vector<Command>& commands() {
  static const std::vector<Command> all = {
      run_command(),         //
      check_command(),       //
      debug_command(),       //
      profile_command(),     //
      inspect_command(),     //
      gencode_command(),     //
      gpus_command(),        //
      occupancy_command(),   //
      probe_command(),       //
      doctor_command(),      //
      completion_command(),  //
  };
  return all;
}

}  // namespace softwarp::cli
