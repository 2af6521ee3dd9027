// The cluster in etcd. Its keys, under /podkeeper/:
//
//   coordinators/                 see election.h
//   head                          the format version and the cluster's revision; every transaction replaces it
//   objects/KIND/NAMESPACE/NAME   a document; or, if one request could not hold it, where its parts are
//   parts/                        those parts
#pragma once

#include "coordinator/database.h"
#include "coordinator/etcd.h"

namespace podkeeper::coordinator {

// It writes only during the `term`, and without one can only be loaded and filled. After a failure it stays failed.
std::shared_ptr<Database> open_etcd(EtcdMembers members, std::optional<std::int64_t> term = std::nullopt);

// One small object, without loading the rest. Null if there is none.
Result<json::value> read_from_etcd(EtcdMembers members, const ObjectKey& key);

}  // namespace podkeeper::coordinator
