// The model file. docs/model-file.md describes the format.
#include "mhmm/model_file.hpp"

#include <array>
#include <cerrno>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "message.hpp"
#include "replace_file.hpp"

namespace mhmm {
namespace {

using detail::reject;
using Json = nlohmann::json;
using Shape = std::vector<std::size_t>;

constexpr const char* format_name = "mhmm-model";
constexpr std::size_t format_version = 1;
constexpr std::uint64_t max_file_bytes = std::uint64_t{1} << 32U;
constexpr std::size_t max_depth = 8;
constexpr std::size_t max_fields = 64;
constexpr std::size_t max_word_bytes = 64;  ///< of a field's name, or the name of a format or kind

struct ArrayField {
  const char* name;
  std::vector<double> Parameters::* values;
  Shape shape;
  bool optional = false;
};

/// The numeric arrays of a file, in the order of writing.
std::vector<ArrayField> array_fields(const Parameters& sizes) {
  const std::size_t q = sizes.n_states;
  const std::size_t m = sizes.n_mix;
  const std::size_t d = sizes.n_features;
  Shape covariances{q, m, d, d};
  if (sizes.covariance == Covariance::spherical) covariances.resize(2);
  if (sizes.covariance == Covariance::diag) covariances.resize(3);
  return {{"start", &Parameters::start, {q}},
          {"transitions", &Parameters::transitions, {q, q}},
          {"end", &Parameters::end, {q}, true},
          {"weights", &Parameters::weights, {q, m}},
          {"means", &Parameters::means, {q, m, d}},
          {"covariances", &Parameters::covariances, covariances}};
}

/// Any bytes as one line of valid UTF-8, in quotes.
std::string quote(const std::string& text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const std::size_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "(" + text + ")";
}

void check_file_size(std::uint64_t n_bytes) {
  if (n_bytes > max_file_bytes) reject("a model file holds at most 4 GiB, not ", n_bytes, " bytes");
}

/// Writes an innermost row to a line, and returns the first value not yet written.
const double* write_array(const double* values, const Shape& shape, std::size_t axis,
                          std::string& text) {
  if (axis + 1 == shape.size()) {
    for (const char letter : Json(Json::array_t(values, values + shape[axis])).dump()) {
      text += letter;
      if (letter == ',') text += ' ';
    }
    return values + shape[axis];
  }
  const std::string new_line = "\n" + std::string(2 * axis + 2, ' ');
  for (std::size_t i = 0; i < shape[axis]; ++i) {
    text += (i == 0 ? "[" : ",") + new_line + "  ";
    values = write_array(values, shape, axis + 1, text);
  }
  text += new_line + "]";
  return values;
}

/// A value of the top-level object, flattened. A scalar has an empty shape.
struct Field {
  Shape shape;
  std::vector<double> numbers;
  std::vector<std::string> texts;
  std::optional<std::size_t> scalar_depth;
  bool is_regular = true;  ///< no ragged rows, and nothing but numbers and text
};
using Fields = std::map<std::string, Field>;

/// Collects the fields as the parser meets them. With no tree of nodes, a number costs 8 bytes.
/// What is wrong with a field is judged later, once the version is known.
class FieldReader final : public nlohmann::json_sax<Json> {
 public:
  explicit FieldReader(Fields& fields) : fields_(&fields) {}

  bool start_object(std::size_t /*size*/) override {
    if (field_ != nullptr) current().is_regular = false;
    if (++n_open_objects_ > max_depth) reject("the JSON is nested too deeply for a model");
    return true;
  }
  bool end_object() override {
    --n_open_objects_;
    return true;
  }
  bool key(std::string& name) override {
    if (n_open_objects_ > 1) return true;
    if (fields_->size() == max_fields) reject("it has too many fields to be an mhmm model");
    const auto [entry, is_new] = fields_->try_emplace(name.substr(0, max_word_bytes));
    if (!is_new) reject("the field ", quote(entry->first), " appears twice");
    field_ = &entry->second;
    return true;
  }
  bool start_array(std::size_t /*size*/) override {
    count_element();
    if (depth_ == max_depth) reject("the JSON is nested too deeply for a model");
    row_sizes_[++depth_] = 0;
    if (current().shape.size() < depth_) current().shape.push_back(unknown);
    return true;
  }
  bool end_array() override {
    std::size_t& size = current().shape[depth_ - 1];
    if (size == unknown) size = row_sizes_[depth_];
    if (size != row_sizes_[depth_]) current().is_regular = false;
    --depth_;
    return true;
  }
  bool number_integer(std::int64_t value) override { return number(static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) override { return number(static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*text*/) override { return number(value); }
  bool string(std::string& value) override {
    count_scalar();
    if (current().texts.size() == max_features) reject("it has over ", max_features, " names");
    current().texts.push_back(std::move(value));
    return true;
  }
  bool null() override { return other(); }
  bool boolean(bool /*value*/) override { return other(); }
  bool binary(Json::binary_t& /*value*/) override { return other(); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string report = error.what();
    const std::size_t first = report.find("at line");
    if (first == std::string::npos) reject("the number that ends at byte ", position, " overflows");
    // The rest of the report quotes the file, at any length and in any encoding.
    reject("it is truncated, damaged or not JSON in UTF-8, ",
           report.substr(first, report.find("; last read") - first));
  }

 private:
  static constexpr std::size_t unknown = ~std::size_t{0};

  Field& current() {
    if (field_ == nullptr) reject("it is not an mhmm model, which is a JSON object");
    return *field_;
  }
  void count_element() {
    static_cast<void>(current());
    ++row_sizes_[depth_];
  }
  void count_scalar() {
    count_element();
    Field& field = current();
    if (field.scalar_depth.value_or(depth_) != depth_) field.is_regular = false;
    field.scalar_depth = depth_;
  }
  bool number(double value) {
    count_scalar();
    std::vector<double>& numbers = current().numbers;
    if (numbers.size() == max_array_values) reject("an array has over ", numbers.size(), " values");
    numbers.push_back(value);
    return true;
  }
  bool other() {
    current().is_regular = false;
    return true;
  }

  Fields* fields_;
  Field* field_ = nullptr;
  std::size_t n_open_objects_ = 0;
  std::size_t depth_ = 0;                               ///< the number of open arrays
  std::array<std::size_t, max_depth + 1> row_sizes_{};  ///< their elements so far
};

/// Removes a field, checking that it holds only numbers, or only text, in the given shape.
Field take(Fields& fields, const char* name, const Shape& shape, bool is_text) {
  auto entry = fields.extract(name);
  if (!entry) reject("the field \"", name, "\" is missing");
  Field& field = entry.mapped();
  if (!field.is_regular || field.scalar_depth.value_or(field.shape.size()) != field.shape.size() ||
      !(is_text ? field.numbers.empty() : field.texts.empty())) {
    reject(name, " must hold only ", is_text ? "text" : "numbers",
           shape.size() > 1 ? ", in rows of equal length" : "");
  }
  if (field.shape != shape) {
    reject(name, " has shape ", shape_text(field.shape), ", but must have ", shape_text(shape));
  }
  return std::move(field);
}

std::string take_word(Fields& fields, const char* name) {
  const std::string word = quote(take(fields, name, {}, true).texts[0].substr(0, max_word_bytes));
  return word.substr(1, word.size() - 2);
}

std::size_t take_count(Fields& fields, const char* name) {
  const double value = take(fields, name, {}, false).numbers[0];
  if (value < 1 || value > 1e9 || value != std::floor(value)) {
    reject(name, " must be a whole number from 1 to 10^9, not ", value);
  }
  return static_cast<std::size_t>(value);
}

void check_format(Fields& fields) {
  if (fields.count("format") == 0 || take_word(fields, "format") != format_name) {
    reject("it is not an mhmm model, whose \"format\" is ", quote(format_name));
  }
  const std::size_t version = take_count(fields, "version");
  if (version > format_version) {
    reject("it has format version ", version, ", from a newer mhmm; this one reads up to version ",
           format_version, ", so upgrade it");
  }
}

template <class Input>
Model parse(Input& input) {
  Fields fields;
  FieldReader reader(fields);
  Json::sax_parse(input, &reader);
  check_format(fields);
  Parameters result;
  result.n_states = take_count(fields, "n_states");
  result.n_mix = take_count(fields, "n_mix");
  result.n_features = take_count(fields, "n_features");
  result.covariance = parse_covariance(take_word(fields, "covariance"));
  check_sizes(result.n_states, result.n_mix, result.n_features, result.covariance);
  for (const ArrayField& array : array_fields(result)) {
    if (array.optional && fields.count(array.name) == 0) continue;
    result.*array.values = take(fields, array.name, array.shape, false).numbers;
  }
  if (fields.count("feature_names") != 0) {
    result.feature_names = take(fields, "feature_names", {result.n_features}, true).texts;
  }
  if (!fields.empty()) reject("the field ", quote(fields.begin()->first), " is unknown");
  return Model(std::move(result));
}

}  // namespace

std::string to_json(const Model& model) {
  const Parameters& parameters = model.parameters();
  std::string text = "{\n  \"format\": " + quote(format_name);
  const auto key = [&text](const char* name) -> std::string& {
    return text += ",\n  " + quote(name) + ": ";
  };
  key("version") += std::to_string(format_version);
  key("n_states") += std::to_string(parameters.n_states);
  key("n_mix") += std::to_string(parameters.n_mix);
  key("n_features") += std::to_string(parameters.n_features);
  key("covariance") += quote(covariance_name(parameters.covariance));
  try {
    const Json names = parameters.feature_names;
    if (!names.empty()) key("feature_names") += names.dump();
  } catch (const Json::type_error&) {
    reject("feature_names must be valid UTF-8 to be saved");
  }
  for (const ArrayField& array : array_fields(parameters)) {
    const std::vector<double>& values = parameters.*array.values;
    if (!values.empty()) write_array(values.data(), array.shape, 0, key(array.name));
  }
  text += "\n}\n";
  check_file_size(text.size());
  return text;
}

Model from_json(std::string_view text) {
  try {
    check_file_size(text.size());
    return parse(text);
  } catch (const InputError& error) {
    reject("cannot read the model: ", error.what());
  }
}

void save(const Model& model, const std::filesystem::path& path) {
  detail::replace_file(path, to_json(model));
}

Model load(const std::filesystem::path& path) {
  if (std::filesystem::is_directory(path)) {
    errno = EISDIR;
    detail::throw_errno("cannot read", path);
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) detail::throw_errno("cannot read", path);
  try {
    if (std::filesystem::is_regular_file(path)) check_file_size(std::filesystem::file_size(path));
    return parse(file);
  } catch (const InputError& error) {
    const auto name = path.u8string();
    reject("cannot read the model in ", quote({name.begin(), name.end()}), ": ", error.what());
  }
}

}  // namespace mhmm
