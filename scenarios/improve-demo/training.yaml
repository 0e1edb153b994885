# The Proposer sees how the skill does on these.
skill: ./skill
scenarios:
  - id: garden
    prompt: 'Slug for "Winter Garden Notes"'
    should: [output.matches: {pattern: '^winter-garden-notes$'}]
  - id: bread
    prompt: 'Slug for "Bread Without Yeast"'
    should: [output.matches: {pattern: '^bread-without-yeast$'}]
  - id: trains
    prompt: 'Slug for "Night Trains, Revisited"'
    should: [output.matches: {pattern: '^night-trains-revisited$'}]
  - id: bees
    prompt: 'Slug for "Why Keep Bees?"'
    should: [output.matches: {pattern: '^why-keep-bees$'}]
