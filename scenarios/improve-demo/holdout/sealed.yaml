# Only the final candidate meets these, once.
skill: ../skill
scenarios:
  - id: maps
    prompt: 'Slug for "Reading Old Maps"'
    should: [output.matches: {pattern: '^reading-old-maps$'}]
  - id: tea
    prompt: 'Slug for "Tea, Slowly"'
    should: [output.matches: {pattern: '^tea-slowly$'}]
  - id: chairs
    prompt: 'Slug for "Mending Cane Chairs"'
    should: [output.matches: {pattern: '^mending-cane-chairs$'}]
  - id: owls
    prompt: 'Slug for "Owls at Noon!"'
    should: [output.matches: {pattern: '^owls-at-noon$'}]
  - id: rain
    prompt: 'Slug for "Cycling in Rain"'
    should: [output.matches: {pattern: '^cycling-in-rain$'}]
  - id: ink
    prompt: 'Slug for "Ink: A Short History"'
    should: [output.matches: {pattern: '^ink-a-short-history$'}]
  - id: moss
    prompt: 'Slug for "Moss"'
    should: [output.matches: {pattern: '^moss$'}]
  - id: knots
    prompt: 'Slug for "Five Useful Knots"'
    should: [output.matches: {pattern: '^five-useful-knots$'}]
  - id: soup
    prompt: 'Slug for "Is Cereal Soup?"'
    should: [output.matches: {pattern: '^is-cereal-soup$'}]
  - id: attic
    prompt: 'Slug for "Clearing the Attic"'
    should: [output.matches: {pattern: '^clearing-the-attic$'}]
