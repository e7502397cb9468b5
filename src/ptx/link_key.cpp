#include "ptx/link_key.h"

#include "front_end_id.h"
#include "support/cache.h"

namespace softwarp::ptx {

std::string link_key(const std::vector<Source>& sources, const std::set<std::string>& provided) {
  std::string key = kFrontEndId;
  for (const Source& source : sources)
    key = content_hash({key, source.text, source.options, source.is_assembled ? "assembled" : "",
                        source.is_relocatable ? "relocatable" : ""});
  for (const std::string& name : provided) key = content_hash({key, name});
  return key;
}

}  // namespace softwarp::ptx
