// An object's metadata.managedFields: who has set which of its fields.
#pragma once

#include "coordinator/model/api_error.h"
#include "coordinator/model/write_options.h"
#include "manifests/schema/structured_merge.h"

namespace podkeeper::coordinator {

using manifests::FieldChanges;
using manifests::FieldSet;

struct Owner {
  FieldManager manager;
  bool is_applier = false;  // Its operation is Apply, and not Update.
  std::string time;
  FieldSet fields;
};

// An object that has no owner is not tracked: it gets none until its first apply.
class ManagedFields {
 public:
  static constexpr std::size_t kMostOwners = 1000;

  static ManagedFields of(const StoredObject& object);
  // From what a client has written in their place.
  static Result<ManagedFields> parse(JsonView entries);
  // As StoredObject::managed_fields holds them.
  std::string text(const Kind& kind) const;

  bool empty() const { return owners_.empty(); }
  const std::vector<Owner>& owners() const { return owners_; }
  bool differs_only_in_times(const ManagedFields& other) const;
  FieldSet fields_of(const FieldManager& manager, bool is_applier) const;
  FieldSet all_fields() const;

  // Replaces the owner's entry. One that has no field goes.
  void set(Owner owner);
  // Takes the fields from every owner.
  void release(const FieldSet& fields);
  // A write other than an apply never conflicts, and takes what it has changed.
  void record_update(const FieldManager& manager, const FieldChanges& changes, WallTime now);

 private:
  void merge_oldest_updates();

  std::vector<Owner> owners_;
};

// Without what names the object, or is the server's to set. Of the rest: either only the status, or all but that.
FieldSet ownable(FieldSet fields, bool is_status);
FieldChanges ownable(FieldChanges changes, bool is_status);

}  // namespace podkeeper::coordinator
